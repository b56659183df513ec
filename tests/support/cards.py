"""A card with lore, and a look at the prompts that a chat model is given."""

import json

from edu_dist.tokens.template import Template

WREN = "You are Wren.\nKites."
WITH_LORE = [f"{WREN}\nIt leaks.", "your boat?", "Be brief."]  # the prompt for that question


def write_card(folder):
    data = {"name": "Wren", "description": "Kites.", "first_mes": "Hi.", "post_history_instructions": "Be brief."}
    data["character_book"] = {"entries": [{"keys": ["boat"], "content": "It leaks."}]}
    (folder / "wren.json").write_text(json.dumps({"spec": "chara_card_v2", "data": data}))
    return folder / "wren.json"


def record_prompts(monkeypatch):
    """Their messages' texts, once each, as the template gets them."""
    prompts, transcripts = [], Template.transcripts

    def recorded(template, messages, max_response_tokens):
        texts = [message.text for message in messages[:-1]]
        if not messages[-1].text and texts not in prompts:
            prompts.append(texts)
        return transcripts(template, messages, max_response_tokens)

    monkeypatch.setattr(Template, "transcripts", recorded)
    return prompts
