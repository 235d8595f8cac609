/* Preloaded, this hides instruction sets from a process, so that one processor can stand in for
   older ones. Linux makes CPUID fault, which needs the cpuid_fault flag, and we answer for it. */
#define _GNU_SOURCE
#include <asm/prctl.h>
#include <cpuid.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#define CPUID_OPCODE 0xa20f

/* LEVEL 1 hides AMX, 2 also VNNI and what came after it, and 3 also AVX-512. */

static long allow_cpuid(int is_allowed) { return syscall(SYS_arch_prctl, ARCH_SET_CPUID, is_allowed); }

static void answer(int number, siginfo_t *info, void *context) {
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    if (*(unsigned short *)registers[REG_RIP] != CPUID_OPCODE) {
        signal(SIGSEGV, SIG_DFL);
        return;
    }
    unsigned a, b, c, d, leaf = registers[REG_RAX], subleaf = registers[REG_RCX];
    allow_cpuid(1);
    __cpuid_count(leaf, subleaf, a, b, c, d);
    allow_cpuid(0);
    if (leaf == 7 && subleaf == 0) {
        d &= ~(bit_AMX_BF16 | bit_AMX_TILE | bit_AMX_INT8 | bit_AVX512FP16);
        if (LEVEL >= 2)
            c &= ~(bit_AVX512VNNI | bit_AVX512VBMI | bit_AVX512VBMI2 | bit_AVX512BITALG |
                   bit_AVX512VPOPCNTDQ);
        if (LEVEL >= 3)
            b &= ~(bit_AVX512F | bit_AVX512DQ | bit_AVX512IFMA | bit_AVX512CD | bit_AVX512BW |
                   bit_AVX512VL);
    }
    if (leaf == 7 && subleaf == 1 && LEVEL >= 2)
        a &= ~(bit_AVXVNNI | bit_AVX512BF16);
    registers[REG_RAX] = a;
    registers[REG_RBX] = b;
    registers[REG_RCX] = c;
    registers[REG_RDX] = d;
    registers[REG_RIP] += 2;
}

__attribute__((constructor)) static void start(void) {
    struct sigaction action = {.sa_sigaction = answer, .sa_flags = SA_SIGINFO};
    sigaction(SIGSEGV, &action, NULL);
    if (allow_cpuid(0))
        abort();
}
