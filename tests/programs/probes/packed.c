// An exit of two bytes, in code without padding that has no ten bytes in a row but with a call among them.
void packed(void);

__asm__(".text\n"
        ".fill 200, 1, 0xf4\n"
        ".type packed, @function\n"
        "packed: push %rbx; mov $1, %edi; call usleep; mov $1, %edi; call usleep; pop %rbx; ret\n"
        ".size packed, . - packed\n"
        ".fill 200, 1, 0xf4\n");

int main(void) {
    for (int i = 0; i < 10; i++) packed();
}
