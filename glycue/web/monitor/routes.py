"""The monitor's page."""

from shlex import quote

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from glycue.models.registry import PROFILES, fingerprint
from glycue.pages import rounding
from glycue.pipeline import Pipeline
from glycue.store import outcomes, totals
from glycue.store.database import Database
from glycue.store.recorder import Recorder
from glycue.store.records import Arm
from glycue.web.http import page, router
from glycue.web.monitor.drift import FEWEST_TESTS
from glycue.web.monitor.password import PasswordCheck
from glycue.web.monitor.report import MonitorReport


def monitor(pipeline: Pipeline, database: Database, recorder: Recorder, *, is_open: bool) -> APIRouter:
    routes, settings, in_use = router(), pipeline.settings, pipeline.policy.models
    judged = {fingerprint(model): model for model in in_use if totals.predicts_the_outcome(model)}
    names = settings.models or PROFILES[settings.profile]
    mode, show_count = Arm.SILENT if settings.silent else Arm.LIVE, rounding.exact if is_open else rounding.rounded
    password = PasswordCheck(settings.monitor_password)

    @routes.get("/monitor")
    async def show(request: Request) -> Response:
        if not is_open:
            password.admit(request)
        await recorder.catch_up()
        today = pipeline.now().today
        report = MonitorReport(judged, totals.quarters(today), mode, show_count, settings.use_race)
        return page(
            request,
            "monitor/page.html",
            sections=await database.read_at_length(report.arms),
            data=await database.read_at_length(report.data_found),
            recent_calls=totals.RECENT_CALLS,
            since=report.since,
            today=today,
            is_open=is_open,
            named={model.id: quote(name) for model, name in zip(in_use, names, strict=False)},
            thresholds={model.id: settings.thresholds.get(model.id, model.threshold) for model in in_use},
            set_by_site=settings.thresholds,
            unjudged=[model for model in in_use if not totals.predicts_the_outcome(model)],
            fewest_tests=FEWEST_TESTS,
            rounding=rounding,
            window=outcomes.WINDOW.days,
        )

    @routes.get("/monitor/")
    async def without_the_slash() -> Response:
        # Relative, so that it holds behind a proxy.
        return RedirectResponse("../monitor")

    return routes
