"""What can go wrong with a launch, in a clinician's words."""

from glycue.web.http import ProblemError

_AGAIN = "Open Glycue again from the patient's chart."


def not_registered() -> ProblemError:
    advice = "An administrator can list its FHIR address under [[smart]] in Glycue's settings."
    return ProblemError(403, "This EHR is not registered with Glycue", advice)


def silent() -> ProblemError:
    return ProblemError(
        403, "Glycue is in silent mode", "It gives no advice until this site has checked it and turned it on."
    )


def unreachable(cause: Exception) -> ProblemError:
    return ProblemError(502, "Glycue could not sign in to the EHR", f"The cause: {cause}. {_AGAIN}")


def unknown_state() -> ProblemError:
    advice = f"Its state is wrong, it was used already, or it took too long. {_AGAIN}"
    return ProblemError(400, "This sign-in is not valid", advice)


def another_browser() -> ProblemError:
    advice = f"{_AGAIN} If this happens again, the browser is blocking Glycue's cookie: open it in a window of its own."
    return ProblemError(403, "This launch did not start in this browser", advice)


def denied(error: str) -> ProblemError:
    known = {"access_denied": "Access was refused.", "invalid_scope": "It does not allow the scopes asked for."}
    advice = known.get(error, "An administrator should check how Glycue is registered there.")
    return ProblemError(403, "The EHR did not let Glycue in", f"{advice} {_AGAIN}")


def code_refused() -> ProblemError:
    advice = f"The code was used already or has expired, or Glycue's registration is wrong. {_AGAIN}"
    return ProblemError(400, "The EHR refused the sign-in code", advice)


def no_patient() -> ProblemError:
    return ProblemError(400, "The EHR named no patient", _AGAIN)


def lay_user() -> ProblemError:
    return ProblemError(
        403, "This app is for clinicians", "Please ask your care team whether you need a diabetes test."
    )


def expired() -> ProblemError:
    return ProblemError(403, "This session has expired", f"Glycue's access to the chart has ended. {_AGAIN}")
