"""Takes a request to its use case: the token first, then the rule, and only then the body."""

from collections.abc import Mapping
from inspect import iscoroutine
from typing import Any

import msgspec
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from stoker.api.bodies import parse_body, read_body
from stoker.api.frontend import Pool, ServerFrontend
from stoker.api.native.contract import Contract
from stoker.api.replies import refusal
from stoker.api.tokens import token_in
from stoker.inputs.files import Given
from stoker.model.callers import Caller
from stoker.model.errors import InputError
from stoker.runner.server.light_loop import run_on_own_loop
from stoker.service.command.rehearsal.outcome import Rehearsal
from stoker.service.command.remote.routes import REGION_HEADER
from stoker.service.common.planning import LocalPlan
from stoker.service.server.core.audit import note
from stoker.service.server.team.tickets import as_sent
from stoker.service.server.team.workspace import CallerWorkspace


class Endpoint:
    """One path, with a contract for each of its methods."""

    def __init__(self, frontend: ServerFrontend, contracts: Mapping[str, Contract]) -> None:
        self._frontend = frontend
        self._server = frontend.stack_server
        self._contracts = contracts

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            response = await self._respond(Request(scope, receive))
        except InputError as error:
            response = refusal(error).reply(problems=msgspec.to_builtins(error.problems))
        await response(scope, receive, send)

    async def _respond(self, request: Request) -> Response:
        contract, run = self._contracts.get(request.method) or self._contracts["GET"], self._frontend.run
        pool = Pool.QUICK if contract.route.is_quick else Pool.PLANNING
        if contract.route.method == "GET":
            return await run(pool, lambda: self._handle(contract, request, self._admit(contract, request), None))
        caller = await run(Pool.QUICK, lambda: self._admit(contract, request))
        body = await read_body(request, self._server.limits, "max_request_bytes")
        return await run(pool, lambda: self._handle(contract, request, caller, body))

    def _admit(self, contract: Contract, request: Request) -> Caller:
        caller = run_on_own_loop(self._server.authenticate(token_in(request.headers)))
        request.state.who = f"user={caller.user} project={caller.project}"
        run_on_own_loop(self._server.admit(caller, contract.route.rule, request.headers.get(REGION_HEADER)))
        return caller

    def _handle(self, contract: Contract, request: Request, caller: Caller, body: bytearray | None) -> Response:
        limits = self._server.limits
        note(stack=request.path_params.get("stack", ""))
        arguments = contract.arguments(dict(request.query_params) if body is None else parse_body(body, limits) or {})
        for given in (it for it in arguments.values() if isinstance(it, Given)):
            given.check(limits)
        workspace = self._server.workspace(caller, brings_input=contract.route.brings_input)
        with workspace.context.request_scope():
            result = contract.use_case(workspace, *(request.path_params[it] for it in contract.in_path), **arguments)
            result = run_on_own_loop(result) if iscoroutine(result) else result
        return Response(msgspec.json.encode(_without_records(workspace, result)), media_type="application/json")


def _without_records(workspace: CallerWorkspace, result: Any) -> Any:
    if isinstance(result, Rehearsal):
        return msgspec.structs.replace(result, plan=_without_records(workspace, result.plan))
    return as_sent(workspace.store, workspace.caller, result) if isinstance(result, LocalPlan) else result
