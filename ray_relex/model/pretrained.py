"""What can be known of a pretrained encoder without loading its weights."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import transformers
from tokenizers import Tokenizer
from transformers.utils import cached_file

from ray_relex.errors import InputError
from ray_relex.model.card import HeadName
from ray_relex.storage import Location, digest

_PACKED_TYPES = ("bert", "roberta", "xlm-roberta", "modernbert")
_SPAN_DEPTHS = (1 / 2, 2 / 3, 5 / 6)


@contextmanager
def quietly() -> Iterator[None]:
    """Dropping layers on purpose would otherwise print a table of unused weights at every load."""
    logging = transformers.logging
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()


def load_model(auto_class: Any, source: str | Path, **options: Any) -> Any:
    """By default, transformers fetches kernels from the Hub and runs them. A model must never fetch code."""
    with quietly():
        return auto_class.from_pretrained(source, use_kernels=False, trust_remote_code=False, **options)


def packs(config: Any) -> bool:
    """Whether the encoder runs on packed batches, through our own attention."""
    return config.model_type in _PACKED_TYPES and not getattr(config, "is_decoder", False)


def first_position(config: Any) -> int:
    return int(config.pad_token_id) + 1 if config.model_type in ("roberta", "xlm-roberta") else 0


@dataclass(frozen=True)
class Pretrained:
    source: str
    fingerprint: str
    depth: int
    max_tokens: int
    tokenizer: Tokenizer
    packs: bool

    @classmethod
    def find(cls, name: str, role: Literal["encoder", "judge"] = "encoder") -> Pretrained:
        folder = Path(name).expanduser()
        source = str(folder.resolve()) if folder.is_dir() else name
        try:
            with quietly():
                config = transformers.AutoConfig.from_pretrained(source, trust_remote_code=False)
                tokenizer = transformers.AutoTokenizer.from_pretrained(source, trust_remote_code=False)
        except (OSError, ValueError) as error:
            raise InputError(
                f"Cannot load the {role} {name!r}; give a Hugging Face model's name or folder. "
                f"({str(error).splitlines()[0]})"
            ) from None
        if (config.is_encoder_decoder and role == "encoder") or not hasattr(tokenizer, "backend_tokenizer"):
            raise InputError(f"{name!r} is not an encoder with a fast tokenizer; choose one such as BERT")
        if folder.is_dir():
            files = [file for file in Location.of(source).children() if not file.is_folder()]
            fingerprint = digest({file.name: file.sha256() for file in files})
        else:
            revision = Path(str(cached_file(name, "config.json"))).parent.name
            fingerprint = digest([name, revision])
        positions = getattr(config, "max_position_embeddings", 512) - first_position(config)
        max_tokens = min(positions, tokenizer.model_max_length)
        return cls(
            source, fingerprint, config.num_hidden_layers, max_tokens, tokenizer.backend_tokenizer, packs(config)
        )

    def layers(self, head: HeadName) -> tuple[int, ...]:
        """Markers are read at the top. Spans are read lower down: at 6, 8 and 10 of 12 layers."""
        if head == "markers":
            return (self.depth,)
        return tuple(sorted({max(1, round(self.depth * share)) for share in _SPAN_DEPTHS}))
