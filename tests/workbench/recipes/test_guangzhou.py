import tempfile
from dataclasses import replace

import numpy as np
import pytest
from pytest import approx

import glycue
from glycue.models.protocol import logit
from glycue.workbench.recipes.guangzhou import Lists, learn
from tests.workbench.recipes.planted import planted

RISKS = np.array([[0.03, 0.2], [0.1, 0.5]])
"""By hypertension and IFG."""
ARCS = {("sex", "inactive"), ("inactive", "hypertension"), ("sex", "hypertension"), ("family_history", "ifg")}


@pytest.fixture(scope="module")
def people():
    """Cancer is tied to nothing. Inactivity is mostly unknown in men, and a third of IFG in anyone."""
    rng, count = np.random.default_rng(0), 20_000
    sex, family, cancer = (rng.random(count) < share for share in (0.5, 0.3, 0.2))
    inactive = rng.random(count) < 0.2 + 0.4 * sex
    hypertension = rng.random(count) < 0.15 + 0.4 * inactive + 0.2 * sex
    ifg = rng.random(count) < 0.2 + 0.4 * family
    return planted(
        logit(RISKS[1 * hypertension, 1 * ifg]),
        rng,
        sex=sex,
        family_history=family,
        cancer=cancer,
        inactive=np.where(rng.random(count) < 0.7 - 0.6 * sex, np.nan, inactive),
        hypertension=hypertension,
        ifg=np.where(rng.random(count) < 1 / 3, np.nan, ifg),
    )


def network(people, **options):
    return learn(people, Lists(bootstraps=10, **options), np.random.default_rng(0)).parameters


def links(network):
    return {frozenset((parent, node.input)) for node in network.nodes for parent in node.parents}


def test_it_recovers_the_network_and_its_tables_through_the_gaps(people, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    found = network(people)
    assert links(found) == set(map(frozenset, ARCS))
    assert found.parents == ("hypertension", "ifg")
    assert found.risks == approx(RISKS.ravel(), abs=0.02)
    assert found.nodes[0].parents == ()
    unknown = {name: np.array([np.nan]) for name in found.inputs}
    with_family = found.risk(unknown | {"hypertension": np.array([1.0]), "family_history": np.array([1.0])})
    assert with_family == approx(0.6 * 0.5 + 0.4 * 0.1, abs=0.02)
    assert list(tmp_path.iterdir()) == []


def test_the_black_and_white_lists_hold(people):
    found = network(people, forbid="hypertension:outcome", require="cancer:outcome, Family History:cancer")
    assert "hypertension" not in found.parents
    assert "cancer" in found.parents
    assert "family_history" in found.nodes[2].parents


@pytest.mark.parametrize("arcs", ["ifg:sex", "outcome:ifg", "ifg:cancer,cancer:ifg", "ifg:ifg", "ifg", "ifg:shoe_size"])
def test_an_arc_that_cannot_be_required(people, arcs):
    with pytest.raises(glycue.InputError, match="arc"):
        network(people, require=arcs)


def test_its_risks_are_those_at_the_horizon_however_long_people_were_followed(people):
    rng = np.random.default_rng(1)
    onset, lost = np.where(people.outcome, rng.uniform(0, 4, len(people)), 99), rng.uniform(1, 6, len(people))
    followed = replace(people, outcome=1.0 * (onset <= lost), years=np.minimum(onset, lost), horizon=4)
    assert followed.outcome.mean() < 0.8 * people.outcome.mean()
    assert network(followed).risks == approx(RISKS.ravel(), abs=0.03)
