// Writes a title over its arguments, as PostgreSQL and nginx do, and works for a while.
#include <stdio.h>
#include <string.h>
#include <time.h>

int main(int count, char** words) {
    const char* const end = words[count - 1] + strlen(words[count - 1]);
    const size_t room = (size_t)(end - words[0]) + 1;
    memset(words[0], 0, room);
    snprintf(words[0], room, "titled: [exit] \033writer");
    while (clock() < CLOCKS_PER_SEC / 5) continue;
    return 0;
}
