// Runs each part of a program in a process of its own, since some ruin theirs. Arguments choose parts.
#include <cuda.h>
#include <cuda_runtime.h>
#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <initializer_list>

#define QUOTED(x) #x
#define NAME(x) QUOTED(x)
#define DRIVER(f) ((decltype(&f))dlsym(dlopen("libcuda.so.1", RTLD_NOW), NAME(f)))
#define ASK(call) printf("  %s -> %d\n", #call, (int)(call))
#define ASK_DRIVER(f, ...) printf("  %s(%s) -> %d\n", #f, #__VA_ARGS__, (int)DRIVER(f)(__VA_ARGS__))
#define SHOW(value) printf("  %s = %lld\n", #value, (long long)(value))
#define PART(f) Part{#f, f}

struct Part { const char *name; void (*ask)(); };

inline int run(int argc, char **argv, std::initializer_list<Part> parts) {
    setvbuf(stdout, nullptr, _IOLBF, 0);
    for (const Part &part : parts) {
        bool is_wanted = argc == 1;
        for (int i = 1; i < argc; i++) is_wanted |= !strcmp(argv[i], part.name);
        if (!is_wanted) continue;
        printf("# %s\n", part.name);
        if (!fork()) { alarm(120); part.ask(); _exit(0); }
        int status;
        wait(&status);
        if (status) printf("  the child ended with status %d\n", status);
    }
    return 0;
}
