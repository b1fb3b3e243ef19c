#include "frontend/commands/command.hpp"

int main(int count, char** arguments) { return pleat::run_command_line({arguments + 1, arguments + count}); }
