#include "model/java_library.h"

#include <glib.h>

static const char *const jdk_prefixes[] = {"java/", "javax/", "jdk/", "sun/", "com/sun/"};

/* The first matching row applies. */
static const struct {
	const char *prefix, *name;
} libraries[] = {
	{"io/netty/", "netty"},
	{"io/grpc/netty/shaded/io/netty/", "netty"},
	{"org/jctools/", "jctools"},
	{"io/vertx/", "vertx"},
	{"reactor/", "reactor"},
	{"io/reactivex/", "rxjava"},
	{"io/smallrye/", "smallrye"},
	{"io/grpc/", "grpc"},
	{"io/micronaut/", "micronaut"},
	{"io/quarkus/", "quarkus"},
	{"io/ktor/", "ktor"},
	{"com/linecorp/armeria/", "armeria"},
	{"org/springframework/", "spring"},
	{"org/jboss/", "jboss"},
	{"org/eclipse/jetty/", "jetty"},
	{"jakarta/", "jakarta"},
	{"kotlin/", "kotlin"},
	{"kotlinx/", "kotlinx"},
	{"scala/", "scala"},
	{"com/fasterxml/jackson/", "jackson"},
	{"tools/jackson/", "jackson"},
	{"com/google/gson/", "gson"},
	{"com/google/protobuf/", "protobuf"},
	{"com/google/common/", "guava"},
	{"org/slf4j/", "slf4j"},
	{"ch/qos/logback/", "logback"},
	{"org/apache/logging/", "log4j"},
	{"org/apache/commons/", "apache-commons"},
	{"org/apache/http/", "apache-httpclient"},
	{"org/apache/hc/", "apache-httpclient"},
	{"org/apache/kafka/", "kafka"},
	{"org/apache/lucene/", "lucene"},
	{"org/bouncycastle/", "bouncycastle"},
	{"org/hibernate/", "hibernate"},
	{"org/postgresql/", "postgresql"},
	{"com/mysql/", "mysql"},
	{"com/mongodb/", "mongodb"},
	{"com/zaxxer/hikari/", "hikari"},
	{"io/lettuce/", "lettuce"},
	{"redis/clients/", "jedis"},
	{"okhttp3/", "okhttp"},
	{"okio/", "okio"},
	{"software/amazon/awssdk/", "aws-sdk"},
	{"io/micrometer/", "micrometer"},
	{"io/opentelemetry/", "opentelemetry"},
};

const char *java_library_find_name(const char *path)
{
	for (size_t i = 0; i < G_N_ELEMENTS(libraries); i++)
		if (g_str_has_prefix(path, libraries[i].prefix))
			return libraries[i].name;
	return NULL;
}

enum origin java_library_get_origin(const char *path)
{
	for (size_t i = 0; i < G_N_ELEMENTS(jdk_prefixes); i++)
		if (g_str_has_prefix(path, jdk_prefixes[i]))
			return ORIGIN_RUNTIME;
	return java_library_find_name(path) ? ORIGIN_LIBRARY : ORIGIN_APP;
}
