"""The entailment judge, and the cache of answers."""

import pickle

import numpy as np
import pytest
import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from ray_relex.config.settings import JUDGE
from ray_relex.errors import InputError
from ray_relex.judges.answers import Answers
from ray_relex.judges.entailment import EntailmentJudge
from ray_relex.judges.protocol import Question
from ray_relex.storage import Location

WORKS = "Ada Tirrell works for Bluefern Labs."
QUESTIONS = [
    Question("Bluefern Labs has employed Ada Tirrell as a chemist since 1990.", WORKS),
    Question("Ada Tirrell does not work for Bluefern Labs.", WORKS),
    Question("Ada Tirrell sued Bluefern Labs, where her brother works, and lost in the end.", WORKS),
    Question("Ada Tirrell of Bluefern Labs spoke.", WORKS),
]


def test_the_default_judge_tells_what_a_sentence_states():
    assert (EntailmentJudge.find(JUDGE)(QUESTIONS) > 0).tolist() == [True, False, False, True]


@pytest.mark.parametrize("classes", [("neutral", "ENTAILMENT", "contradiction"), ("entailment", "not_entailment")])
def test_answers_are_the_plain_models_log_odds_one_question_at_a_time(encoder, tmp_path, classes):
    torch.manual_seed(0)
    plain = AutoModelForSequenceClassification.from_pretrained(encoder, id2label=dict(enumerate(classes))).eval()
    tokenizer = AutoTokenizer.from_pretrained(encoder)
    plain.save_pretrained(tmp_path), tokenizer.save_pretrained(tmp_path)
    questions = [*QUESTIONS, Question("so " * 2000, WORKS)]
    with torch.no_grad():
        inputs = (tokenizer(*one, truncation=True, max_length=512, return_tensors="pt") for one in questions)
        expected = [plain(**one).logits.softmax(1)[0, len(classes) - 2].logit() for one in inputs]
    judge = pickle.loads(pickle.dumps(EntailmentJudge.find(str(tmp_path), precision="fp32")))
    np.testing.assert_allclose(judge(questions), expected, atol=1e-4)


def test_a_model_that_is_no_judge_is_refused(encoder):
    with pytest.raises(InputError, match="not an entailment model"):
        EntailmentJudge.find(encoder)


def test_the_cache_is_shared_and_holds_no_text(tmp_path):
    one, other = Answers(Location.of(tmp_path)), Answers(Location.of(tmp_path))
    assert np.isnan(other.of(QUESTIONS)).all()
    one.add(QUESTIONS[:2], np.array([1.5, 0]))
    other.add(QUESTIONS[3:], np.array([-2]))
    np.testing.assert_array_equal(other.of(QUESTIONS), [1.5, 0, np.nan, -2])
    assert not any(b"Tirrell" in file.read_bytes() for file in tmp_path.iterdir())
