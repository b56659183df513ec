"""The models. The trainer, the decoder and the evaluation know them only as `Model`."""

from collections.abc import Callable

from edu_dist.models.base import DIALOGUES, Model, Phase, RowsBySplit
from edu_dist.models.chat.model import Chat
from edu_dist.models.papers.attention_routing import AttentionRouting
from edu_dist.models.papers.cmaml import CMAML
from edu_dist.models.papers.cvae_t import CVAET
from edu_dist.models.papers.edu import EDU
from edu_dist.models.papers.gdr import GenerateDeleteRewrite
from edu_dist.models.papers.lic import LostInConversation
from edu_dist.models.papers.lstm import LSTMCVAE, LSTMSeq2Seq
from edu_dist.models.papers.prefix_lm import PrefixLM
from edu_dist.models.papers.referee import RefereeModel
from edu_dist.models.papers.transformer import Transformer
from edu_dist.models.papers.wrapped import Wrapped
from edu_dist.models.spec import Spec, tokenizer_for
from edu_dist.nn.dropout import Dropouts

__all__ = ["DIALOGUES", "Model", "Phase", "RowsBySplit", "Spec", "build", "tokenizer_for"]

_KINDS: dict[str, Callable[[Spec, Dropouts], Model]] = {
    "edu": EDU,
    "chat": Chat,
    "cvae-t": CVAET,
    "transformer": Transformer,
    "gpt2": PrefixLM,
    "bart": Wrapped,
    "t5": Wrapped,
    "lstm-seq2seq": LSTMSeq2Seq,
    "lstm-cvae": LSTMCVAE,
    "lic": LostInConversation,
    "attention-routing": AttentionRouting,
    "gdr": GenerateDeleteRewrite,
    "cmaml": CMAML,
    "referee": RefereeModel,
}


def build(spec: Spec, dropouts: Dropouts | None = None) -> Model:
    """A model whose weights are yet to be filled in."""
    return (PrefixLM if spec.stacks == "E" else _KINDS[spec.kind])(spec, dropouts or Dropouts())
