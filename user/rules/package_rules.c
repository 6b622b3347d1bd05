/* Rules for frameworks and tracers: the frames that only load code or pass control on. A framework
 * without rows is recognized where its dispatcher is reentered, or where a frame calls its own
 * parameter. */
#include "rules/frame_rules.h"

#define NPM "*node_modules/"
#define PYPI "*-packages/"

/* clang-format off */
const struct frame_rule package_rules[] = {
	{NPM "express/lib/router/*", "*", {.flags = FRAME_IS_ROUTER}},
	{NPM "express/lib/express.js*", "*", {.flags = FRAME_IS_ROUTER}},
	{NPM "express/lib/application.js", "*handle", {.flags = FRAME_IS_ROUTER}},
	{NPM "router/*", "*", {.flags = FRAME_IS_ROUTER}},
	{NPM "connect/index.js", "*", {.flags = FRAME_IS_ROUTER}},
	{NPM "koa-compose/*", "*", {.flags = FRAME_IS_ROUTER}},
	{NPM "koa/*application.js", "*handleRequest", {.flags = FRAME_IS_ROUTER}},
	{NPM "*koa?router/*", "*", {.flags = FRAME_IS_ROUTER}},
	{NPM "fastify/lib/hooks.js", "*", {.flags = FRAME_IS_ROUTER}},
	{NPM "fastify/lib/handle*equest.js", "*", {.flags = FRAME_IS_ROUTER}},
	{NPM "fastify/lib/route.js", "*", {.flags = FRAME_IS_ROUTER}},
	{NPM "find-my-way/*", "*lookup", {.flags = FRAME_IS_ROUTER}},
	{NPM "hono/*compose.js", "*", {.flags = FRAME_IS_ROUTER}},
	{NPM "hono/*hono-base.js", "*", {.flags = FRAME_IS_ROUTER}},
	{NPM "restify/lib/chain.js", "*", {.flags = FRAME_IS_ROUTER}},
	{NPM "polka/*", "*", {.flags = FRAME_IS_ROUTER}},
	{NPM "@nestjs/core/router/router-proxy.js", "*", {.flags = FRAME_IS_ROUTER}},

	{NPM "@opentelemetry/*", "*", {.flags = FRAME_IS_TRAMPOLINE}},
	{NPM "dd-trace/*", "*", {.flags = FRAME_IS_TRAMPOLINE}},
	{NPM "@sentry/*", "*", {.flags = FRAME_IS_TRAMPOLINE}},
	{NPM "newrelic/*", "*", {.flags = FRAME_IS_TRAMPOLINE}},
	{NPM "elastic-apm-node/*", "*", {.flags = FRAME_IS_TRAMPOLINE}},
	{NPM "cls-hooked/*", "*", {.flags = FRAME_IS_TRAMPOLINE}},
	{NPM "tslib/*", "*", {.flags = FRAME_IS_TRAMPOLINE}},

	/* These load modules without Node's loader. */
	{NPM "jest-runtime/*", "*Module*", {.flags = FRAME_IS_LOADER}},
	{NPM "vite-node/*", "*", {.flags = FRAME_IS_LOADER}},
	{NPM "vite/*module-runner*", "*", {.flags = FRAME_IS_LOADER}},

	{PYPI "starlette/middleware/*", "*__call__", {.flags = FRAME_IS_ROUTER}},
	{PYPI "starlette/routing.py", "*", {.flags = FRAME_IS_ROUTER}},
	{PYPI "starlette/applications.py", "*", {.flags = FRAME_IS_ROUTER}},
	{PYPI "starlette/_exception_handler.py", "*", {.flags = FRAME_IS_ROUTER}},
	{PYPI "fastapi/applications.py", "*__call__", {.flags = FRAME_IS_ROUTER}},
	{PYPI "fastapi/middleware/*", "*", {.flags = FRAME_IS_ROUTER}},
	{PYPI "fastapi/routing.py", "*app", {.flags = FRAME_IS_ROUTER}},
	{PYPI "fastapi/routing.py", "*handle", {.flags = FRAME_IS_ROUTER}},
	{PYPI "uvicorn/*", "*run_asgi", {.flags = FRAME_IS_ROUTER}},
	{PYPI "uvicorn/middleware/*", "*", {.flags = FRAME_IS_ROUTER}},
	{PYPI "hypercorn/*", "*_handle", {.flags = FRAME_IS_ROUTER}},
	{PYPI "hypercorn/app_wrappers.py", "*", {.flags = FRAME_IS_ROUTER}},
	{PYPI "aiohttp/web_app.py", "*_handle", {.flags = FRAME_IS_ROUTER}},
	{PYPI "aiohttp/web_middlewares.py", "*", {.flags = FRAME_IS_ROUTER}},
	{PYPI "aiohttp/web_protocol.py", "*_handle_request", {.flags = FRAME_IS_ROUTER}},
	{PYPI "django/core/handlers/*", "*inner", {.flags = FRAME_IS_ROUTER}},
	{PYPI "django/core/handlers/*", "*get_response*", {.flags = FRAME_IS_ROUTER}},
	{PYPI "tornado/web.py", "*_execute", {.flags = FRAME_IS_ROUTER}},
	{PYPI "opentelemetry/*", "*", {.flags = FRAME_IS_TRAMPOLINE}},
	{PYPI "ddtrace/*", "*", {.flags = FRAME_IS_TRAMPOLINE}},
	{PYPI "sentry_sdk/*", "*", {.flags = FRAME_IS_TRAMPOLINE}},
	{0},
};
/* clang-format on */
