"""A small service that passes every check, and that can be broken in many ways. It shares no code with Glycue's."""

import asyncio
import json
from uuid import uuid4

import httpx
import jwt
from cryptography.hazmat.primitives.asymmetric import ec

from glycue.conformance.client import Client, Signer
from glycue.conformance.run import run_checks
from glycue.demo import PATIENTS

BASE = "https://cds.example.org"
ORIGIN = "https://ehr.example.org"
SIGNER = Signer(ec.generate_private_key(ec.SECP384R1()), "https://ehr.example.org/fhir", "key-1")
GONE = object()


def new_discovery():
    service = {"id": "advice", "title": "Advice", "description": "Gives advice.", "extension": {"org.example": 1}}
    prefetch = {"patient": "Patient/{{context.patientId}}", "weight": "Observation?code=29463-7&_sort=-date"}
    return {
        "services": [service | {"hook": hook, "prefetch": dict(prefetch)} for hook in ("patient-view", "order-sign")]
    }


def new_response():
    order = {"resourceType": "ServiceRequest", "status": "draft", "intent": "order", "subject": {"display": "Rosa"}}
    actions = [
        {"type": "create", "description": "Order it", "resource": order},
        {"type": "delete", "description": "Drop the other", "resourceId": "ServiceRequest/1"},
    ]
    card = {
        "uuid": str(uuid4()),
        "summary": "x" * 139,
        "detail": "Some *Markdown*.",
        "indicator": "critical",
        "source": {"label": "Example", "url": BASE, "topic": {"system": "urn:topics", "code": "a"}},
        "selectionBehavior": "at-most-one",
        "suggestions": [
            {"label": "Swap", "uuid": str(uuid4()), "isRecommended": True, "actions": actions},
            {"label": "Wait"},
        ],
        "overrideReasons": [{"system": "urn:reasons", "code": "later", "display": "Later"}],
        "links": [{"label": "App", "url": f"{BASE}/launch", "type": "smart", "appContext": "1"}],
    }
    return {"cards": [card], "systemActions": [{"type": "update", "resource": order | {"id": "2"}}]}


class Reference:
    """`flaws` name changes in behaviour. `edits` map a dotted path in the JSON, such as cards.0.uuid, to a value."""

    def __init__(self, *flaws, edits=(), signer=SIGNER, base=BASE):
        self.flaws, self.edits, self.signer, self.base = set(flaws), dict(edits), signer, base
        self.key, self.kid = signer.key.public_key(), signer.kid
        self.requests, self.seen = [], set()

    def check(self, url=BASE, signer=SIGNER, audience_base=None, **options):
        transport = httpx.MockTransport(self.serve)
        with Client(url, signer, audience_base=audience_base, transport=transport) as client:
            return run_checks(client, **{"origin": ORIGIN} | options)

    async def serve(self, request):
        self.requests.append(request)
        if "slow" in self.flaws and 2 <= len(self.requests) <= 2 + len(PATIENTS) // 2:
            await asyncio.sleep(0.55)
        if request.method == "OPTIONS":
            allowed = "*" if "wildcard headers" in self.flaws else "Authorization, Content-Type"
            response = httpx.Response(204, headers={"Access-Control-Allow-Headers": allowed})
        elif reason := self.why_refused(request):
            headers = {"WWW-Authenticate": f'Bearer error_description="{reason}"'} if "hints" in self.flaws else {}
            text = reason if "explains" in self.flaws else ""
            response = httpx.Response(403 if "403" in self.flaws else 401, text=text, headers=headers)
        else:
            response = self.route(request)
        origin = request.headers.get("Origin")
        forgets = "no CORS on errors" in self.flaws and response.is_error
        if origin and (origin == ORIGIN or "any origin" in self.flaws) and not forgets:
            response.headers["Access-Control-Allow-Origin"] = origin
        if "labelled as text" in self.flaws:
            response.headers["Content-Type"] = "text/plain"
        return response

    def why_refused(self, request):
        path = request.url.path
        if "open" in self.flaws or ("open feedback" in self.flaws and path.endswith("/feedback")):
            return None
        if "open discovery" in self.flaws and path == "/cds-services":
            return None
        if not (token := request.headers.get("Authorization", "").removeprefix("Bearer ")):
            return "no token"
        header = jwt.get_unverified_header(token)
        checks = {f"verify_{part}": f"ignores {part}" not in self.flaws for part in ("exp", "aud", "iss")}
        trusting = f"takes {header['alg']}" in self.flaws or (
            "ignores signature" in self.flaws and "384" in header["alg"]
        )
        options = checks | {"verify_signature": not trusting, "strict_aud": "no aud list" in self.flaws}
        audience = self.base + path
        if "takes discovery's aud" in self.flaws:
            audience = [audience, f"{self.base}/cds-services"]
        try:
            key = jwt.Key.load(self.key, "ES384" if hasattr(self.key, "curve") else "RS384")
            claims = jwt.decode(token, key, options=options, audience=audience, issuer=self.signer.issuer)
        except jwt.PyJWTError as error:
            return str(error)
        if header["kid"] != self.kid or claims.get("tenant") != self.signer.tenant:
            return "a stranger"
        if claims["jti"] in self.seen and "ignores jti" not in self.flaws:
            return "replayed"
        self.seen.add(claims["jti"])
        return None

    def route(self, request):
        path = request.url.path
        if path == "/cds-services":
            return self.edited(new_discovery())
        if path.endswith("/feedback"):
            return self.feedback(json.loads(request.content).get("feedback"))
        if path != "/cds-services/advice" and "any id" not in self.flaws:
            return self.error(404, request)
        try:
            body = json.loads(request.content)
            hook, patient = body["hook"], body["context"]["patientId"]
        except ValueError, KeyError:
            return self.error(500 if "crashes on a bad body" in self.flaws else 400, request)
        if hook == "no-such-hook" and "any hook" not in self.flaws:
            return self.error(400, request)
        prefetched = body.get("prefetch", {}).get("patient", GONE)
        lacks = {
            "crashes without prefetch": prefetched is GONE,
            "crashes on null": prefetched is None,
            "crashes on an outcome": isinstance(prefetched, dict) and "issue" in prefetched,
        }
        oddities = {
            "crashes on order-sign": hook == "order-sign",
            "crashes on a new field": not body.keys() <= {"hook", "hookInstance", "context", "prefetch"},
            "crashes on a reference": "/" in patient,
        }
        if any((lacks | oddities).get(flaw) for flaw in self.flaws):
            return self.error(500, request)
        if any(lacks.values()) or "always 412" in self.flaws:
            return self.error(412, request)
        return httpx.Response(204) if "204" in self.flaws else self.edited(new_response())

    def feedback(self, items):
        if "no feedback" in self.flaws:
            return httpx.Response(404)
        if not items or not all(item["card"] and item["outcomeTimestamp"].endswith("Z") for item in items):
            return httpx.Response(400)
        dislikes = {
            "refuses feedback": True,
            "refuses acceptance": "acceptedSuggestions" in items[0],
            "refuses reasons": "overrideReason" in items[0],
            "refuses batches": len(items) > 1,
        }
        return httpx.Response(400 if any(dislikes.get(flaw) for flaw in self.flaws) else 200)

    def error(self, status, request):
        if "plain errors" in self.flaws:
            return httpx.Response(status, text="No.")
        issue = {"severity": "error", "code": "invalid"}
        if "echoes" in self.flaws:
            issue["diagnostics"] = request.content.decode()
        return httpx.Response(status, json={"resourceType": "OperationOutcome", "issue": [issue]})

    def edited(self, body):
        for path, value in self.edits.items():
            *parents, last = (int(part) if part.isdigit() else part for part in path.split("."))
            if (parents or [last])[0] in body:
                target = body
                for part in parents:
                    target = target[part]
                if value is GONE:
                    del target[last]
                else:
                    target[last] = value
        return httpx.Response(200, json=body)


def having(report, *outcomes):
    return {name for name, result in report.results.items() if result.outcome in outcomes}


def faulted(report):
    return {name for name, result in report.results.items() if result.problems}
