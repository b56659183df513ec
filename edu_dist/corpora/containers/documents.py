"""Files that people take for text, and that no encoding turns into it. Each is told what it is."""

import re
from pathlib import Path

from edu_dist.common.errors import UserError

_SAVE = "Save it as plain text (.txt)."
_KINDS = {
    rb"(?:\xef\xbb\xbf)?\s*\{\\rtf": f"an RTF document. {_SAVE} In TextEdit, that is Format, Make Plain Text.",
    rb"%PDF-": "a PDF document. Copy its text into a file of plain text (.txt).",
    rb"PK\x03\x04.*?word/": f"a Word document. {_SAVE}",
    rb"PK\x03\x04.*?opendocument\.text": f"an OpenDocument text. {_SAVE}",
    rb"PK\x03\x04": "a zip archive, or an office document. Unpack it, or save it as plain text or CSV.",
    rb"\xd0\xcf\x11\xe0": "a document of Word or Excel. Save it as plain text or CSV.",
    rb"(?i)(?:\xef\xbb\xbf)?\s*<(?:!doctype html|html[\s>])": f"a web page. {_SAVE}",
    rb"\xff\xd8\xff|GIF8[79]a|RIFF....WEBP": "a picture with no character card in it. Cards are PNG, JSON or CHARX.",
    rb"GGUF[\x01-\x09]\0": "a model's weights, in GGUF.",
}
_PEEK_BYTES = 4096


def refuse_document(path: Path) -> None:
    with path.open("rb") as stream:
        top = stream.read(_PEEK_BYTES)
    if path.suffix.lower() == ".docx" and top.startswith(b"PK"):  # its parts may lie in any order
        raise UserError(f"{path} is a Word document. {_SAVE}")
    for signature, kind in _KINDS.items():
        if re.match(signature, top, re.DOTALL):
            raise UserError(f"{path} is {kind}")
