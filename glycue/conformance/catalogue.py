"""Every check. An id with a suffix is one part of a rule."""

from typing import Literal, NamedTuple


class Check(NamedTuple):
    level: Literal["MUST", "SHOULD", "BP", "ADVICE"]
    meaning: str
    if_unseen: str = "nothing came back to look at"
    """Why it is skipped, unless the run gives a better reason."""


_NO_SERVICE = "no service is listed"
_NO_TEMPLATE = "no prefetch template is listed"
_NO_CALL = "no call succeeded"
_NO_PREFETCH = "no call with prefetch succeeded"
_NO_CARD = "no card came back"
_NO_SUGGESTION = "no suggestion came back"
_NO_FEEDBACK = "no card with a uuid came back for a made-up patient"
_NO_GUARD = "no endpoint demands a token"

CHECKS = {
    "JSON-1": Check("MUST", "The address is HTTPS, or is on loopback."),
    "JSON-1.type": Check("ADVICE", "JSON is labelled application/json."),
    "JSON-2": Check("MUST", "No value is null or empty, but for the lists of cards and services."),
    "JSON-3": Check("MUST", "An extension is an object.", "no extension came back"),
    "JSON-3.fields": Check("ADVICE", "Custom fields are inside an extension."),
    "JSON-4": Check("MUST", "A Coding has a code and a system.", "no Coding came back"),
    "JSON-5": Check("ADVICE", "Unknown fields in a request are ignored.", _NO_CALL),
    "DISC-1": Check("MUST", "Discovery answers 200 with a list of services."),
    "DISC-2": Check("MUST", "A service has a hook, a description and an id that is one path segment.", _NO_SERVICE),
    "DISC-3": Check("SHOULD", "A service has a title.", _NO_SERVICE),
    "PRE-1": Check("MUST", "A template is a relative FHIR query, with tokens that its hook allows.", _NO_TEMPLATE),
    "PRE-2": Check("SHOULD", "A template uses only the searches that clients should support.", _NO_TEMPLATE),
    "PRE-3": Check("ADVICE", "Null prefetch values get 200 or 412.", _NO_PREFETCH),
    "PRE-5": Check("SHOULD", "OperationOutcomes as prefetch values get 200 or 412.", _NO_PREFETCH),
    "PRE-7": Check("MUST", "A call with no prefetch and no FHIR server gets 200 or 412.", _NO_PREFETCH),
    "REQ-1": Check("MUST", "A valid call succeeds, or gets 412.", "no service was called"),
    "REQ-4": Check("SHOULD", "The median call takes at most 500 ms.", _NO_CALL),
    "REQ-5": Check("MUST", "Success is 200 with a list of cards.", _NO_CALL),
    "REQ-6.id": Check("ADVICE", "An unknown service id gets a 4xx.", _NO_CALL),
    "REQ-6.body": Check("ADVICE", "A malformed request gets a 4xx.", _NO_CALL),
    "REQ-6.hook": Check("ADVICE", "A hook that the service does not list gets a 4xx.", _NO_CALL),
    "REQ-6.echo": Check("ADVICE", "An error repeats no patient id from the request.", "no error came back"),
    "V3-3": Check("ADVICE", "An error has an OperationOutcome, as the 3.0 ballot asks.", "no error came back"),
    "CTX-4": Check("ADVICE", "A patientId written as Patient/123 is accepted.", _NO_CALL),
    "CARD-1": Check("MUST", "A card has a summary of fewer than 140 characters.", _NO_CARD),
    "CARD-2": Check("MUST", "The indicator is info, warning or critical.", _NO_CARD),
    "CARD-3": Check("MUST", "The source has a label, and its url and icon are absolute.", _NO_CARD),
    "CARD-4": Check("MUST", "The detail is text.", "no detail came back"),
    "CARD-5": Check("ADVICE", "No two cards or suggestions share a uuid.", "no uuid came back"),
    "CARD-6": Check("MUST", "Suggestions come with a selectionBehavior of at-most-one or any.", _NO_SUGGESTION),
    "CARD-7": Check("MUST", "Suggestions have labels, and at-most-one recommends at most one.", _NO_SUGGESTION),
    "CARD-8": Check("MUST", "An action has a type, a description and any resource it needs.", "no action came back"),
    "CARD-8.fhir": Check("MUST", "An action's resource is valid FHIR.", "no resource came back"),
    "CARD-8.delete": Check("SHOULD", "A delete has a relative reference as resourceId.", "no delete came back"),
    "CARD-10": Check("MUST", "An override reason has a display.", "no override reason came back"),
    "CARD-11": Check("MUST", "A link has a label, a url and a type of absolute or smart.", "no link came back"),
    "CARD-12": Check("SHOULD", "An appContext is text, and is only on a smart link.", "no appContext came back"),
    "CARD-14": Check("ADVICE", "No system action creates an order.", "no system action came back"),
    "FB-2": Check("ADVICE", "Feedback that a card was overridden is taken.", _NO_FEEDBACK),
    "FB-3": Check("ADVICE", "Feedback that a suggestion was accepted is taken.", "no suggestion to accept came back"),
    "FB-4": Check("ADVICE", "Feedback with an override reason or a comment is taken.", _NO_FEEDBACK),
    "FB-5": Check("ADVICE", "Feedback in a batch, with a card reported again, is taken.", _NO_FEEDBACK),
    "FB-6": Check("SHOULD", "Feedback with no token is refused.", "no feedback was taken"),
    "JWT-1": Check("SHOULD", "Discovery and calls with no token are refused."),
    "JWT-3.none": Check("MUST", "An unsigned token (alg none) is refused.", _NO_GUARD),
    "JWT-3.hmac": Check("MUST", "A token signed with HS256 is refused.", _NO_GUARD),
    "JWT-4": Check("MUST", "A token for the very endpoint is accepted, with aud as text or a list.", _NO_GUARD),
    "JWT-5": Check("SHOULD", "A token from an unknown issuer is refused.", _NO_GUARD),
    "JWT-7.audience": Check("BP", "A token for another service or endpoint is refused.", _NO_GUARD),
    "JWT-7.expiry": Check("BP", "An expired token is refused.", _NO_GUARD),
    "JWT-7.signature": Check("BP", "A token with a wrong signature is refused.", _NO_GUARD),
    "JWT-8": Check("BP", "A token that was used before is refused.", _NO_GUARD),
    "JWT-9.status": Check("BP", "A refusal is a 401.", _NO_GUARD),
    "JWT-9.reason": Check("BP", "A refusal does not say what was wrong with the token.", _NO_GUARD),
    "CORS-2.preflight": Check("ADVICE", "A preflight needs no token, and allows the origin and its headers."),
    "CORS-2.answers": Check("ADVICE", "Answers allow the origin, errors included."),
    "CORS-2.others": Check("ADVICE", "An unknown origin is not allowed."),
}
