/* Preloaded into Hadoop's JVMs. The shuffle service and each job's application master listen on every
   address, and no setting changes that, so this turns "every address" into 127.0.0.1. */
#define _GNU_SOURCE
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

int bind(int socket, __CONST_SOCKADDR_ARG given, socklen_t length) {
    struct sockaddr_in narrowed;
    const struct sockaddr *address = given.__sockaddr__;
    if (address->sa_family == AF_INET && given.__sockaddr_in__->sin_addr.s_addr == htonl(INADDR_ANY)) {
        narrowed = *given.__sockaddr_in__;
        narrowed.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
        address = (const struct sockaddr *)&narrowed;
    }
    return syscall(SYS_bind, socket, address, length);
}
