// A program of any name with Python in it.
int Py_BytesMain(int count, char** words);

int main(int count, char** words) { return Py_BytesMain(count, words); }
