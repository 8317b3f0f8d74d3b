#include "dataplane/net/address.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <stdio.h>
#include <string.h>

int address_resolve(struct address *address, const char *host, uint16_t port, struct error *error)
{
    char service[sizeof "65535"];
    snprintf(service, sizeof service, "%u", port);
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    struct addrinfo *found;
    int status = getaddrinfo(host, service, &hints, &found);
    if (status != 0)
        return error_set(error, "cannot resolve \"%s\": %s", host, gai_strerror(status));

    const struct addrinfo *chosen = found;
    for (const struct addrinfo *other = found->ai_next; other; other = other->ai_next)
        if (chosen->ai_family != AF_INET && other->ai_family == AF_INET)
            chosen = other;
    memset(address, 0, sizeof *address);
    memcpy(address, chosen->ai_addr, chosen->ai_addrlen);
    freeaddrinfo(found);
    return 0;
}

struct address_text address_format(const struct address *address)
{
    char host[INET6_ADDRSTRLEN];
    struct address_text text;
    if (address->any.sa_family == AF_INET6) {
        inet_ntop(AF_INET6, &address->v6.sin6_addr, host, sizeof host);
        snprintf(text.text, sizeof text.text, "[%s]:%u", host, address_port(address));
    } else {
        inet_ntop(AF_INET, &address->v4.sin_addr, host, sizeof host);
        snprintf(text.text, sizeof text.text, "%s:%u", host, address_port(address));
    }
    return text;
}

struct address_text address_format_host(const struct address *address)
{
    const struct in6_addr *v6 = &address->v6.sin6_addr;
    struct address_text host;
    if (address->any.sa_family != AF_INET6)
        inet_ntop(AF_INET, &address->v4.sin_addr, host.text, sizeof host.text);
    else if (IN6_IS_ADDR_V4MAPPED(v6))
        inet_ntop(AF_INET, &v6->s6_addr32[3], host.text, sizeof host.text);
    else
        inet_ntop(AF_INET6, v6, host.text, sizeof host.text);
    return host;
}

socklen_t address_length(const struct address *address)
{
    return address->any.sa_family == AF_INET6 ? sizeof address->v6 : sizeof address->v4;
}

uint16_t address_port(const struct address *address)
{
    return ntohs(address->any.sa_family == AF_INET6 ? address->v6.sin6_port : address->v4.sin_port);
}

bool address_is_wildcard(const struct address *address)
{
    return address->any.sa_family == AF_INET6 ? IN6_IS_ADDR_UNSPECIFIED(&address->v6.sin6_addr)
                                              : address->v4.sin_addr.s_addr == INADDR_ANY;
}
