"""`relex extract` and `relex pairs`."""

from collections import Counter
from dataclasses import replace

from ray_relex.config.settings import Settings
from ray_relex.data.reading import read_table
from ray_relex.data.writing import beside
from ray_relex.distributed.job import lasting
from ray_relex.errors import InputError
from ray_relex.extraction.facts import check_model
from ray_relex.extraction.pairing import unknown_types_in
from ray_relex.model.card import FILE_NAME, Card
from ray_relex.model.signatures import typed_signatures
from ray_relex.pipeline.documents import Documents, find_mentions, find_pairs
from ray_relex.pipeline.models import Model
from ray_relex.pipeline.output import open_output
from ray_relex.pipeline.progress import Progress
from ray_relex.pipeline.sources import Source
from ray_relex.storage import Location


def extract(
    model: str,
    documents: Documents,
    out: str,
    settings: Settings,
    allow_closed_set: bool,
    overwrite: bool,
    progress: Progress,
) -> Counter[str]:
    """Writes the facts to `out` and their mentions beside it. Returns what was counted."""
    folder, target = Location.of(model), lasting(out)
    card, places = Card.read(folder), [target, beside(target, "mentions")]
    check_model(card.labels, settings.extract, allow_closed_set)
    with open_output(places, documents.places, settings, overwrite, progress, has_rejects=False) as output:
        output.stages.engine.check_reach([output.stages.folder], [folder / FILE_NAME])
        pairing = documents.pairing(settings).for_model(card)
        found = find_mentions(output.stages, documents, pairing, Model.at(folder), settings)
        unknown = unknown_types_in(found.counts)
        if pairing.definitions and unknown and not found.counts["pairs"] and found.counts["pairs left out by type"]:
            raise InputError(
                f"No pair has the types of the model's definitions, {', '.join(sorted(pairing.known_types.names))}; "
                f"the documents have {', '.join(unknown)}. Rename a type with --type {unknown[0]}=NEW"
            )
        output.write(places[1], found.rows, found.sizes)
        found.counts["facts"] = output.write(target, *found.facts(pairing.settings))
    return found.counts


def pairs(
    documents: Documents, labeled: Source | None, out: str, settings: Settings, overwrite: bool, progress: Progress
) -> Counter[str]:
    """With `labeled` rows, keeps only the pairs of types that they have."""
    seeds = labeled.places if labeled else ()
    inputs = [*documents.places, *seeds]
    with open_output([lasting(out)], inputs, settings, overwrite, progress, has_rejects=False) as output:
        signatures = typed_signatures(read_table(place, (), settings.encoding) for place in seeds)
        found = find_pairs(
            output.stages, documents, replace(documents.pairing(settings), signatures=signatures), settings
        )
        output.write(output.target, found.rows, found.sizes)
    return found.counts
