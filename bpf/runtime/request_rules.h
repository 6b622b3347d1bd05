/* How to recognize the request objects of each framework, and where they keep their fields. This
 * file is data; request_matcher.h applies it. docs/requests.md describes how to add a framework. */
#pragma once

#include "bpf/abi/raw_context.h"

/* clang-format off */
/* A key is the name of a property, a symbol or an attribute. Its length and its first 16 characters
 * identify it. */
#define REQUEST_KEYS(X) \
	X(method, "method") X(url, "url") X(path, "path") X(route, "route") X(req, "req") \
	X(request, "request") X(socket, "socket") X(httpVersionMajor, "httpVersionMajor") \
	X(outputData, "outputData") X(_httpMessage, "_httpMessage") \
	X(headers, "headers") X(stream, "stream") X(rawTrailers, "rawTrailers") X(trailers, "trailers") \
	X(h2_method, ":method") X(h2_path, ":path") X(sensitiveHeaders, "sensitiveHeaders") \
	X(old_sensitiveHeaders, "nodejs.http2.sensitiveHeaders") \
	X(originalUrl, "originalUrl") X(baseUrl, "baseUrl") \
	X(fastify_context, "fastify.context") X(fastify_serializer, "fastify.reply.serializer") \
	X(raw, "raw") X(config, "config") X(_matchedRoute, "_matchedRoute") \
	X(rawRequest, "#rawRequest") X(private_req, "#req") X(matchResult, "#matchResult") \
	X(routeIndex, "routeIndex") X(env, "env") X(incoming, "incoming") \
	X(next_meta, "NextInternalRequestMeta") X(match, "match") X(definition, "definition") \
	X(pathname, "pathname") X(_req, "_req") X(userland, "userland") \
	X(next_internal, "internal request") X(state, "state") X(private_state, "#state") \
	X(fragments, "fragments") X(operation, "operation") X(name, "name") X(value, "value") \
	X(overallCachePolicy, "overallCachePolicy") X(operationName, "operationName") \
	X(http_version, "http_version") X(root_path, "root_path") X(endpoint, "endpoint") \
	X(_payload_writer, "_payload_writer") X(_method, "_method") X(_match_info, "_match_info") \
	X(_route, "_route") X(_resource, "_resource") X(_formatter, "_formatter") X(_path, "_path") \
	X(include_in_schema, "include_in_schema") X(_parent_task, "_parent_task")

/* The steps of a path: a key, or an element of an array. */
enum {
	KEY_NONE,
#define X(id, name) KEY_##id,
	REQUEST_KEYS(X)
#undef X
	KEY_COUNT,
	ELEMENT_0 = KEY_COUNT,
	ELEMENT_1,
	ELEMENT_AT_INDEX, /* the value of SLOT_INDEX, or 0 */
};
_Static_assert(KEY_COUNT <= 64, "a set of keys has 64 bits");

enum request_shape {
	SHAPE_NONE,
	SHAPE_HTTP_REQUEST, SHAPE_HTTP_RESPONSE, SHAPE_HTTP2_REQUEST, SHAPE_HTTP2_RESPONSE,
	SHAPE_HTTP2_HEADERS, SHAPE_FASTIFY_REQUEST, SHAPE_FASTIFY_REPLY, SHAPE_KOA_CONTEXT,
	SHAPE_HONO_CONTEXT, SHAPE_NEXT_REQUEST, SHAPE_NEXT_WEB_REQUEST, SHAPE_NEXT_ROUTE_MODULE,
	SHAPE_GRAPHQL_EXECUTION, SHAPE_APOLLO_CONTEXT,
	SHAPE_ASGI_SCOPE, SHAPE_STARLETTE_ROUTE, SHAPE_AIOHTTP_REQUEST,
};

/* An object has the first shape whose keys are among its first SHAPE_KEY_COUNT own keys. Names of
 * classes would not survive a bundler. */
enum { SHAPE_KEY_COUNT = 12 };

#define HAS(key) (1ULL << KEY_##key)
static const struct shape_rule {
	__u64 keys;
	__u64 shape;
} shape_rules[] = {
	{HAS(httpVersionMajor), SHAPE_HTTP_REQUEST},
	{HAS(outputData), SHAPE_HTTP_RESPONSE},
	{HAS(stream) | HAS(rawTrailers), SHAPE_HTTP2_REQUEST},
	{HAS(stream) | HAS(trailers) | HAS(req), SHAPE_HTTP2_RESPONSE},
	/* The symbol marks the headers that were received. */
	{HAS(h2_method) | HAS(sensitiveHeaders), SHAPE_HTTP2_HEADERS},
	{HAS(h2_method) | HAS(old_sensitiveHeaders), SHAPE_HTTP2_HEADERS},
	{HAS(fastify_context) | HAS(raw), SHAPE_FASTIFY_REQUEST},
	{HAS(fastify_serializer), SHAPE_FASTIFY_REPLY},
	{HAS(req) | HAS(originalUrl), SHAPE_KOA_CONTEXT},
	{HAS(rawRequest), SHAPE_HONO_CONTEXT},
	{HAS(_req) | HAS(method), SHAPE_NEXT_REQUEST},
	{HAS(next_internal), SHAPE_NEXT_WEB_REQUEST},
	{HAS(userland) | HAS(definition), SHAPE_NEXT_ROUTE_MODULE},
	{HAS(fragments) | HAS(operation), SHAPE_GRAPHQL_EXECUTION},
	{HAS(overallCachePolicy), SHAPE_APOLLO_CONTEXT},
	{HAS(http_version), SHAPE_ASGI_SCOPE},
	{HAS(path) | HAS(endpoint) | HAS(include_in_schema), SHAPE_STARLETTE_ROUTE},
	{HAS(_payload_writer) | HAS(_method), SHAPE_AIOHTTP_REQUEST},
};

/* What a rule reads: an enum request_field, or one of these. */
enum {
	SLOT_INNER = REQUEST_FIELD_COUNT, /* the object that this one wraps, which is read next */
	SLOT_INDEX,
	SLOT_SELF, /* leads back to the object until its response has finished */
	SLOT_COUNT,
};

enum { MAX_PATH_LENGTH = 6 };

/* For each slot, the first rule with a result applies. */
static const struct field_rule {
	__u8 shape, slot;
	__u8 path[MAX_PATH_LENGTH];
} field_rules[] = {
	{SHAPE_HTTP_REQUEST, REQUEST_METHOD, {KEY_method}},
	{SHAPE_HTTP_REQUEST, REQUEST_PATH, {KEY_originalUrl}},
	{SHAPE_HTTP_REQUEST, REQUEST_PATH, {KEY_url}},
	{SHAPE_HTTP_REQUEST, SLOT_SELF, {KEY_socket, KEY__httpMessage, KEY_req}},
	{SHAPE_HTTP_RESPONSE, SLOT_INNER, {KEY_req}},
	{SHAPE_HTTP2_REQUEST, SLOT_SELF, {KEY_stream, KEY_request}},
	{SHAPE_HTTP2_REQUEST, SLOT_INNER, {KEY_headers}},
	{SHAPE_HTTP2_RESPONSE, SLOT_INNER, {KEY_req}},
	{SHAPE_HTTP2_HEADERS, REQUEST_METHOD, {KEY_h2_method}},
	{SHAPE_HTTP2_HEADERS, REQUEST_PATH, {KEY_h2_path}},

	/* Next.js */
	{SHAPE_HTTP_REQUEST, REQUEST_ROUTE, {KEY_next_meta, KEY_match, KEY_definition, KEY_pathname}},
	{SHAPE_NEXT_REQUEST, REQUEST_ROUTE, {KEY_next_meta, KEY_match, KEY_definition, KEY_pathname}},
	{SHAPE_NEXT_REQUEST, SLOT_INNER, {KEY__req}},
	{SHAPE_NEXT_WEB_REQUEST, REQUEST_METHOD, {KEY_state, KEY_method}},
	{SHAPE_NEXT_WEB_REQUEST, REQUEST_METHOD, {KEY_private_state, KEY_method}},
	{SHAPE_NEXT_ROUTE_MODULE, REQUEST_ROUTE, {KEY_definition, KEY_pathname}},

	/* Express, and NestJS on it */
	{SHAPE_HTTP_REQUEST, REQUEST_ROUTE, {KEY_route, KEY_path}},
	{SHAPE_HTTP_REQUEST, REQUEST_PREFIX, {KEY_baseUrl}},

	{SHAPE_FASTIFY_REQUEST, REQUEST_ROUTE, {KEY_fastify_context, KEY_config, KEY_url}},
	{SHAPE_FASTIFY_REQUEST, SLOT_INNER, {KEY_raw}},
	{SHAPE_FASTIFY_REPLY, SLOT_INNER, {KEY_request}},

	{SHAPE_KOA_CONTEXT, REQUEST_ROUTE, {KEY__matchedRoute}},
	{SHAPE_KOA_CONTEXT, SLOT_INNER, {KEY_req}},

	{SHAPE_HONO_CONTEXT, SLOT_INDEX, {KEY_private_req, KEY_routeIndex}},
	{SHAPE_HONO_CONTEXT, REQUEST_ROUTE, {KEY_matchResult, ELEMENT_0, ELEMENT_AT_INDEX, ELEMENT_0, ELEMENT_1, KEY_path}},
	{SHAPE_HONO_CONTEXT, SLOT_INNER, {KEY_env, KEY_incoming}},

	/* The execution context of graphql-js, and a resolver's `info` */
	{SHAPE_GRAPHQL_EXECUTION, REQUEST_OPERATION, {KEY_operation, KEY_name, KEY_value}},
	{SHAPE_APOLLO_CONTEXT, REQUEST_OPERATION, {KEY_operationName}},

	/* FastAPI and Starlette */
	{SHAPE_ASGI_SCOPE, REQUEST_METHOD, {KEY_method}},
	{SHAPE_ASGI_SCOPE, REQUEST_PATH, {KEY_path}},
	{SHAPE_ASGI_SCOPE, REQUEST_PREFIX, {KEY_root_path}},
	{SHAPE_ASGI_SCOPE, REQUEST_ROUTE, {KEY_route, KEY_path}},
	{SHAPE_STARLETTE_ROUTE, REQUEST_ROUTE, {KEY_path}},

	{SHAPE_AIOHTTP_REQUEST, REQUEST_METHOD, {KEY__method}},
	{SHAPE_AIOHTTP_REQUEST, REQUEST_ROUTE, {KEY__match_info, KEY__route, KEY__resource, KEY__formatter}},
	{SHAPE_AIOHTTP_REQUEST, REQUEST_ROUTE, {KEY__match_info, KEY__route, KEY__resource, KEY__path}},
};
/* clang-format on */
#undef HAS

enum {
	SHAPE_RULE_COUNT = sizeof(shape_rules) / sizeof(*shape_rules),
	FIELD_RULE_COUNT = sizeof(field_rules) / sizeof(*field_rules),
};
