/* An IPv4 or IPv6 address with a port. */
#pragma once

#include <netinet/in.h>

#include "common/error.h"

struct address {
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    };
};

/* "127.0.0.1:9092" or "[::1]:9092". */
struct address_text {
    char text[INET6_ADDRSTRLEN + sizeof "[]:65535"];
};

/* Looks a host up, which may block, and prefers IPv4. */
int address_resolve(struct address *address, const char *host, uint16_t port, struct error *error);

struct address_text address_format(const struct address *address);

/* "127.0.0.1" or "::1". An IPv4 client of an IPv6 socket is written as IPv4. */
struct address_text address_format_host(const struct address *address);

socklen_t address_length(const struct address *address);
uint16_t address_port(const struct address *address);

/* 0.0.0.0 or ::. */
bool address_is_wildcard(const struct address *address);
