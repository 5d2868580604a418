"""The tuned path against plain transformers."""

import numpy as np
import pytest
import torch
from helpers import entities, new_network, table_of
from hypothesis import given
from hypothesis import strategies as st
from transformers import AutoConfig, AutoModel, AutoTokenizer

from ray_relex import InputError
from ray_relex.data.symmetry import turned
from ray_relex.model.batches import pack
from ray_relex.model.network import Network
from ray_relex.model.pretrained import Pretrained
from ray_relex.model.tokens import PairTokenizer
from ray_relex.model.windows import shift, window
from ray_relex.storage import Location

SOURCES = {
    "bert": "google/bert_uncased_L-2_H-128_A-2",
    "roberta": "FacebookAI/roberta-base",
    "modernbert": "answerdotai/ModernBERT-base",
    "distilbert": "google/bert_uncased_L-2_H-128_A-2",
}
TABLE = table_of(
    "<e1>Ada Lovelace</e1> wrote, over many long months of a cold and rainy year, the notes on <e2>the engine</e2>.",
    "<e2>Acme</e2> hired <e1>Zoë</e1>.",
    "The <e1>coffee</e1> <e2>cup</e2> fell.",
    "<e1>Acme</e1> hired <e2>Zoë</e2>.",
)
CPU = torch.device("cpu")


@pytest.fixture(scope="module", params=SOURCES)
def source(request, tmp_path_factory):
    """A small model of the architecture, with weights large enough for attention to matter."""
    tokenizer = AutoTokenizer.from_pretrained(SOURCES[request.param])
    shape = {"hidden_size": 32, "num_hidden_layers": 6, "num_attention_heads": 2, "intermediate_size": 48}
    window_ = {"local_attention": 8} if request.param == "modernbert" else {}
    config = AutoConfig.for_model(
        request.param,
        vocab_size=len(tokenizer),
        pad_token_id=tokenizer.pad_token_id,
        initializer_range=0.2,
        **shape,
        **window_,
    )
    torch.manual_seed(0)
    folder = tmp_path_factory.mktemp(request.param)
    AutoModel.from_config(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


@torch.no_grad()
def test_span_vectors_equal_those_of_the_whole_plain_model_on_one_sentence_at_a_time(source):
    network = new_network(source)
    plain, tokenizer = AutoModel.from_pretrained(source).eval(), AutoTokenizer.from_pretrained(source)
    assert network.encoder.packs == (plain.config.model_type != "distilbert")
    assert (network.card.layers, network.encoder.model.config.num_hidden_layers) == ((3, 4, 5), 5)
    for row, pooled in zip(TABLE.to_pylist(), network.run(TABLE, pooled=True), strict=True):
        encoding = tokenizer(row["text"], return_tensors="pt")
        states = list(plain(encoding.input_ids, output_hidden_states=True).hidden_states[3:6])
        states[-1] = getattr(plain, "final_norm", torch.nn.Identity())(states[-1])
        offsets = encoding.encodings[0].offsets
        head, tail = (
            [i for i, (start, end) in enumerate(offsets) if start < row[f"{e}_end"] and end > row[f"{e}_start"]]
            for e in ("head", "tail")
        )
        between = list(range(min(head[-1], tail[-1]) + 1, max(head[0], tail[0])))
        means = [state[0, tokens].mean(0).nan_to_num() for state in states for tokens in (head, tail, between)]
        np.testing.assert_allclose(pooled[: 9 * len(means[0])], torch.cat(means), atol=1e-4)
        assert pooled[-1] == (head < tail)


@torch.no_grad()
def test_affinities_are_the_plain_models_attention_between_the_entities_over_that_on_the_first_token(encoder):
    network, tokenizer = new_network(encoder), AutoTokenizer.from_pretrained(encoder)
    plain = AutoModel.from_pretrained(encoder, attn_implementation="eager").eval()
    table = table_of("<e1>the old man</e1> saw <e2>two dogs</e2>", "so <e2>we</e2> met <e1>them</e1> there at noon")
    places = [([1, 2, 3], [5, 6]), ([4], [2])]
    for text, (head, tail), pooled in zip(
        table["text"].to_pylist(), places, network.run(table, pooled=True), strict=True
    ):
        logs = torch.cat(plain(**tokenizer(text, return_tensors="pt"), output_attentions=True).attentions).log()
        logs = (logs - logs[..., :1]).flatten(0, 1) * 64**0.5
        expected = torch.cat([logs[:, one][:, :, other].mean((1, 2)) for one, other in ((head, tail), (tail, head))])
        np.testing.assert_allclose(pooled[-1 - len(expected) : -1], expected, atol=1e-3)


def test_a_turned_pair_needs_no_second_pass(source):
    network = new_network(source)
    found = network.head.turned(torch.from_numpy(network.run(TABLE, pooled=True)))
    np.testing.assert_allclose(found, network.run(turned(TABLE), pooled=True), atol=1e-5)


def test_marker_logits_and_gradients_equal_the_plain_models(source, tmp_path):
    network = new_network(source, "supervised")
    network.save(Location.of(tmp_path))
    plain = AutoModel.from_pretrained(tmp_path).eval()
    tokenised, first = network.tokenizer(TABLE), network.tokenizer.first_marker
    expected = []
    for ids in (torch.from_numpy(tokenised.sequences[index]).long() for index in tokenised.sequence):
        states = plain(ids[None]).last_hidden_state[0]
        expected.append(network.head(torch.cat([states[ids == first], states[ids == first + 2]], 1), None))
    logits = network(pack(tokenised, np.arange(len(TABLE)), CPU))
    torch.testing.assert_close(logits, torch.cat(expected), atol=1e-4, rtol=0)
    (logits.sum() + torch.cat(expected).sum()).backward()
    gradients = [model.get_input_embeddings().weight.grad for model in (network.encoder.model, plain)]
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-3)
    np.testing.assert_array_equal(Network.load(Location.of(tmp_path)).eval().run(TABLE), network.run(TABLE))


def test_a_sentence_is_encoded_once_and_without_padding(encoder):
    network, seen = new_network(encoder), []
    network.encoder.model.embeddings.register_forward_hook(lambda module, inputs, output: seen.append(output.shape[:2]))
    network.run(TABLE)
    tokenizer = AutoTokenizer.from_pretrained(encoder)
    assert seen == [(1, sum(len(tokenizer(text).input_ids) for text in set(TABLE["text"].to_pylist())))]


@pytest.mark.parametrize(
    "device", ["cpu", pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU"))]
)
def test_bf16_stays_close_to_fp32_and_trains(encoder, device):
    exact = new_network(encoder).run(TABLE, pooled=True)
    rounded = new_network(encoder).for_inference(torch.device(device), "bf16").run(TABLE, pooled=True)
    assert 0 < np.abs(rounded - exact).mean() < 0.02 * np.abs(exact).mean()
    network = new_network(encoder).place(torch.device(device), "bf16").train()
    network(pack(network.tokenizer(TABLE), np.arange(len(TABLE)), network.device)).sum().backward()
    assert all(weight.grad.isfinite().all() for weight in network.parameters())


@pytest.mark.parametrize("method", ["auto", "supervised"])
@pytest.mark.parametrize("gap", [0, 3, 500])
def test_a_long_text_keeps_both_entities_whole(encoder, method, gap):
    tokenizer = new_network(encoder, method, max_tokens=32).tokenizer
    table = table_of("so " * 400 + "<e2>new york</e2> " + "and " * gap + "<e1>big red apple</e1>" + " on" * 400)
    tokenised = tokenizer(table)
    (ids,), (spans,) = tokenised.sequences, tokenised.spans
    words = [[int(i) for i in ids[start:end] if i < tokenizer.first_marker] for start, end in spans.reshape(2, 2)]
    assert len(ids) == 32
    assert tuple(map(tokenizer.tokenizer.decode, words)) == entities(table.to_pylist()[0])


def test_entities_that_cannot_fit_are_refused(encoder):
    (row,) = table_of("<e1>" + "very " * 40 + "long</e1> and <e2>short</e2>").to_pylist()
    with pytest.raises(InputError, match="42 tokens long and the model has room for 30"):
        new_network(encoder, max_tokens=32).tokenizer.check(row)


def test_special_tokens_in_the_text_stay_text(encoder):
    tokenizer = new_network(encoder, "supervised").tokenizer
    (ids,) = tokenizer(table_of("<e1>a</e1> [SEP] [E1] <e2>b</e2>")).sequences
    assert ((ids == tokenizer.tokenizer.token_to_id("[SEP]")).sum(), (ids >= tokenizer.first_marker).sum()) == (1, 4)


SPAN = st.tuples(st.integers(0, 90), st.integers(1, 8)).map(lambda span: (span[0], sum(span)))


@given(SPAN, SPAN, st.integers(16, 120))
def test_a_window_fills_its_room_and_holds_both_entities(head, tail, room):
    stretches = window(100, head, tail, room)
    kept = [token for start, end in stretches for token in range(start, end)]
    assert kept == sorted(set(kept) & set(range(100)))
    assert len(kept) == min(room, 100)
    assert all(kept[slice(*shift(span, stretches))] == list(range(*span)) for span in (head, tail))


def test_spacing_and_the_form_of_accents_do_not_change_the_tokens():
    tokenizer = PairTokenizer(Pretrained.find("FacebookAI/roberta-base").tokenizer, "spans", 64)
    texts = "<e1>Zoë Li</e1> founded <e2>Acme</e2>.", " <e1>Zoe\u0308\u00a0Li</e1>\r\nfounded  <e2>Acme</e2>.\n"
    clean, typed = (tokenizer(table_of(text)) for text in texts)
    assert (typed.sequences[0].tolist(), typed.spans.tolist()) == (clean.sequences[0].tolist(), clean.spans.tolist())
