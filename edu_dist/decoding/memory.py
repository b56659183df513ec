"""The memory that replies in progress take."""

from edu_dist.models import Model


def cache_bytes_per_token(model: Model) -> int:
    """Of one row's keys and values. For a model whose layers do not all attend, it is an upper bound."""
    sizes = model.spec.backbone
    width = sizes.width
    if chat := model.spec.chat:  # several heads may share their keys
        config = chat.config.get_text_config()
        heads = getattr(config, "num_key_value_heads", None) or sizes.heads
        width = heads * max(model.head_widths())
    # Matrices may be stored narrower than the states are computed. The other weights never are.
    item_bytes = max(parameter.element_size() for parameter in model.parameters())
    return 2 * sizes.layers * width * item_bytes
