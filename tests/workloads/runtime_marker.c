/* Linked into a program, this makes it look like an unsupported runtime. */
#ifdef MARKER
const char engine_constants[33 << 20] = MARKER;
#else
char _PyRuntime[64]; /* without Py_Version, as before CPython 3.11 */
#endif
