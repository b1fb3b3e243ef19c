// What: a compiled loop branches back to the function's very first byte; iterations are not calls
// Build: gcc -Os {src} -o {exe}
// Probe: last_node 100
// Exit: 0
#include <stdio.h>

struct node {
    struct node* next;
    int visits;
};

__attribute__((noipa)) void last_node(struct node* n, struct node** out) {
    do {
        n->visits++;
        *out = n;
        n = n->next;
    } while (n);
}

int main(void) {
    struct node list[10] = {0}, *last;
    for (int i = 0; i < 9; i++) list[i].next = &list[i + 1];
    int bad = 0;
    for (int i = 0; i < 100; i++) {
        last_node(list, &last);
        bad += last != &list[9];
    }
    for (int i = 0; i < 10; i++) bad += list[i].visits != 100;
    printf("last_node %d\nbad %d\n", list[0].visits, bad);
    return bad != 0;
}
