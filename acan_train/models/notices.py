"""The credit and the licence notices that travel with a model which holds other people's weights."""

from collections.abc import Sequence
from pathlib import Path

from huggingface_hub import ModelCard

from acan_data.system import markdown
from acan_train.encoders.credits import Credit

_LICENCES_OF_THE_HUB = {"apache-2.0", "bsd-3-clause", "cc-by-4.0", "cc-by-nc-4.0", "cc-by-nc-sa-4.0", "mit"}


def notices_for(credits: Sequence[Credit]) -> str:
    return markdown.templates(Path(__file__).parent).get_template("notices.md").render(credits=credits)


def with_credits(card: str, credits: Sequence[Credit]) -> str:
    """The card with `license` and `base_model` in its header, unless it has a licence already."""
    if (parsed := ModelCard(card, ignore_metadata_errors=True)).data.get("license"):
        return card
    licences = {credit.licence for credit in credits}
    is_one = len(licences) == 1 and licences <= _LICENCES_OF_THE_HUB
    parsed.data["license"] = licences.pop() if is_one else "other" if credits else "unknown"
    parsed.data["base_model"] = [credit.name for credit in credits if credit.is_on_the_hub] or None
    if not credits:
        return parsed.content
    lines = [
        f"- {markdown.escape(credit.name)}, under {credit.licence or 'a licence that acan does not know'}."
        + f" They were trained on the labels of {credit.labels}, so a score on its videos is too high."
        * bool(credit.labels)
        for credit in credits
    ]
    return "\n".join([parsed.content, "## Weights by others\n", *lines, "\nNOTICE.md has their licence notices.\n"])
