// Connects to a socket in the abstract namespace and prints whether the listener keeps the connection or hangs up.
#define _GNU_SOURCE
#include <poll.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

int main(int count, char** words) {
    if (count != 3) return 2;
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    strncpy(address.sun_path + 1, words[1], sizeof address.sun_path - 2);
    const socklen_t size = offsetof(struct sockaddr_un, sun_path) + 1 + strlen(words[1]);
    struct pollfd peer = {socket(AF_UNIX, SOCK_STREAM, 0), POLLIN, 0};
    if (connect(peer.fd, (struct sockaddr*)&address, size) != 0) return 1;
    char byte;
    puts(poll(&peer, 1, atoi(words[2])) == 1 && read(peer.fd, &byte, 1) <= 0 ? "refused" : "kept");
    return 0;
}
