"""The page of each model, in the sections of the CHAI Applied Model Card, and their index."""

from functools import cache, partial
from typing import NamedTuple

from fastapi import APIRouter, Request, Response

from glycue.models.registry import fingerprint
from glycue.predictors.catalogue import PREDICTORS
from glycue.screening.policy import Policy
from glycue.settings import Settings
from glycue.web.calculator.offers import Offer, offers
from glycue.web.http import ProblemError, page, router

# An EHR may open a card's source in a frame, and these pages have nothing to click on by mistake.
_ANY_FRAME = ("*",)


class Input(NamedTuple):
    """One of a model's inputs, as this site reads it."""

    label: str
    months: int | None
    """How old a value may be; None is any age."""
    if_missing: str


def model_pages(policy: Policy, settings: Settings) -> APIRouter:
    """The routes. They hold no patient data, and so ask for no token."""
    routes, on_offer = router(), cache(partial(offers, policy, settings))

    @cache
    def version(model_id: str) -> str:
        return fingerprint(on_offer()[model_id].model)

    @routes.get("/models")
    def index(request: Request) -> Response:
        return page(request, "models/index.html", framed_by=_ANY_FRAME, offers=on_offer().values(), policy=policy)

    @routes.get("/models/{model_id}")
    def model_page(request: Request, model_id: str) -> Response:
        if not (offer := on_offer().get(model_id)):
            raise ProblemError(404, "There is no such model", "The site may have replaced it since the link was made.")
        return page(
            request,
            "models/model.html",
            framed_by=_ANY_FRAME,
            offer=offer,
            version=version(model_id),
            uses={name: _use_of(name, offer) for name in ("race", "sex", "age")},
            inputs=[_input(name, offer) for name in offer.model.estimator.inputs],
        )

    return routes


def _use_of(name: str, offer: Offer) -> str:
    """Every way in which race, sex or age bears on a model's result."""
    inputs, population = offer.model.estimator.inputs, offer.model.population
    if name in offer.policy.unused:
        return "Not used. The model can take it, but this site hides it." if name in inputs else "Not used."
    derived = (PREDICTORS[each] for each in inputs)
    uses = ["Used as an input."] * (name in inputs)
    uses += [f"Used to work out {each.label}." for each in derived if each.derived and name in each.derived.parts]
    uses += ["It decides whom the model is for."] * (name == "age" or name in population.among)
    return " ".join(uses) or "Not used."


def _input(name: str, offer: Offer) -> Input:
    predictor = PREDICTORS[name]
    return Input(predictor.label, offer.policy.look_backs.get(name, predictor.look_back), _if_missing(name, offer))


def _if_missing(name: str, offer: Offer) -> str:
    if name in offer.required:
        return "No result."
    if name in offer.policy.unused:
        return "Always missing: this site hides it."
    if offer.model.is_comparator:
        return "No result, if the total depends on it."
    if name in offer.model.defers_without:
        return "A later model of the site's is used, if one fits. Otherwise it does without."
    return "It does without."
