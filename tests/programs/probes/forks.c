// Forks so many children. Once all are there, each calls counted(), and so does a child that it makes with vfork.
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

__attribute__((noipa)) int counted(int x) { return x * 1000; }

int main(int count, char** words) {
    int gate[2];
    if (count != 2 || pipe(gate) != 0) return 2;
    for (int left = atoi(words[1]); left > 0; left--) {
        if (fork() != 0) continue;
        char byte;
        close(gate[1]);
        if (read(gate[0], &byte, 1) == 0 && vfork() == 0) _exit(counted(0));
        _exit(counted(0));
    }
    close(gate[1]);
    while (wait(NULL) > 0) {
    }
}
