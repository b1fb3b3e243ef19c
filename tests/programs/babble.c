// Sends nonsense to a socket in the abstract namespace, and waits for the listener to hang up.
#include <stddef.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

int main(int count, char** words) {
    if (count != 2) return 2;
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    strncpy(address.sun_path + 1, words[1], sizeof address.sun_path - 2);
    const int peer = socket(AF_UNIX, SOCK_STREAM, 0);
    if (connect(peer, (struct sockaddr*)&address, offsetof(struct sockaddr_un, sun_path) + 1 + strlen(words[1])) != 0)
        return 1;
    char text[] = "GET / HTTP/1.1\r\n\r\n";
    if (write(peer, text, sizeof text) < 0) return 1;
    while (read(peer, text, sizeof text) > 0) continue;
    return 0;
}
