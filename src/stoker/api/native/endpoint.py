"""Takes a request to its use case: the token or the session first, then the rule, and only then the body."""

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
from stoker.api.native.plans import PlanReply, for_caller
from stoker.api.native.sessions import Browser, is_from_browser
from stoker.api.replies import refusal
from stoker.api.tokens import token_in
from stoker.inputs.files import Given
from stoker.model.callers import Caller
from stoker.model.errors import InputError
from stoker.runner.server.light_loop import run_on_own_loop
from stoker.service.command.remote.routes import REGION_HEADER, Route
from stoker.service.server.core.audit import note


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
        pool, limits = _pool_for(contract.route), self._server.limits
        if not contract.route.rule:
            browser, body = Browser(self._frontend, request), await read_body(request, limits, "max_signal_bytes")
            return await run(pool, lambda: self._change_session(contract, request, browser, body))
        if pool is Pool.QUICK and not contract.has_body:
            return await run(pool, lambda: self._handle(contract, request, self._admit(contract, request), bytearray()))
        caller = await run(Pool.QUICK, lambda: self._admit(contract, request))
        body = await read_body(request, limits, "max_request_bytes") if contract.has_body else bytearray()
        return await self._frontend.run_for(caller.project, pool, lambda: self._handle(contract, request, caller, body))

    def _admit(self, contract: Contract, request: Request) -> Caller:
        if is_from_browser(request):
            caller = run_on_own_loop(Browser(self._frontend, request).caller())
        else:
            caller = run_on_own_loop(self._server.authenticate(token_in(request.headers)))
        request.state.who = f"user={caller.user} project={caller.project}"
        run_on_own_loop(self._server.admit(caller, contract.route.rule, request.headers.get(REGION_HEADER)))
        return caller

    def _handle(self, contract: Contract, request: Request, caller: Caller, body: bytearray) -> Response:
        note(stack=request.path_params.get("stack", ""))
        arguments = self._arguments(contract, request, body)
        html = arguments.pop("html") if contract.gives is PlanReply else False
        workspace = self._server.workspace(caller, brings_input=contract.route.brings_input)
        with workspace.context.request_scope():
            result = contract.use_case(workspace, *(request.path_params[it] for it in contract.in_path), **arguments)
            result = run_on_own_loop(result) if iscoroutine(result) else result
        return _reply(for_caller(workspace, result, html=html))

    def _change_session(self, contract: Contract, request: Request, browser: Browser, body: bytearray) -> Response:
        response = _reply(run_on_own_loop(contract.use_case(browser, **self._arguments(contract, request, body))))
        browser.set_cookie(response)
        return response

    def _arguments(self, contract: Contract, request: Request, body: bytearray) -> dict[str, Any]:
        values = parse_body(body, self._server.limits) if contract.has_body else dict(request.query_params)
        arguments = contract.arguments({} if values is None else values)
        for given in (it for it in arguments.values() if isinstance(it, Given)):
            given.check(self._server.limits)
        return arguments


def _pool_for(route: Route) -> Pool:
    if route.is_quick:
        return Pool.QUICK
    return Pool.REHEARSING if route.rehearses else Pool.WAITING if route.waits else Pool.PLANNING


def _reply(result: Any) -> Response:
    return Response(msgspec.json.encode(result), media_type="application/json")
