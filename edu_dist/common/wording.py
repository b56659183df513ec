"""Small pieces of messages."""


def counted(number: int, noun: str) -> str:
    """`1 rank`, `2 ranks`."""
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def precision_name(text: object) -> str:
    """torch's names serve too."""
    name = str(text).lower()
    return {"float32": "fp32", "bfloat16": "bf16", "float16": "fp16"}.get(name, name)
