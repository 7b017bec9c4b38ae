// SPDX-License-Identifier: GPL-2.0-or-later
#include "translator/probes/binary/machine.h"

#include "runtime/stack/arm64.h"
#include "translator/request/architecture.h"

#define BIT(number) (1ULL << (number))

static const struct abi x86_64 = {
	.machine = TC_MACHINE_X86_64,
	.word_size = 8,
	.sp = DWARF_RSP,
	.result = DWARF_RAX,
	.pc = DWARF_RIP,
	.return_address_size = 8,
	.ftrace_registers = ((BIT(DWARF_R10) - 1) & ~BIT(DWARF_RBX)) | BIT(DWARF_RIP),
	.ftrace_section = "__mcount_loc",
	.syscall_prefix = "__x64_",
	.compat_syscall_prefix = "__ia32_",
};

static const struct abi x86_32 = {
	.machine = TC_MACHINE_I386,
	.word_size = 4,
	.sp = DWARF_ESP,
	.result = DWARF_EAX,
	.pc = DWARF_EIP,
	.return_address_size = 4,
};

static const struct abi arm64 = {
	.machine = TC_MACHINE_ARM64,
	.word_size = 8,
	.sp = TC_ARM64_SP,
	.result = 0,
	.pc = TC_ARM64_PC,
	.ftrace_registers = (BIT(9) - 1) | (BIT(TC_ARM64_PC + 1) - BIT(TC_ARM64_FP)),
	.ftrace_padding = 2 * TC_ARM64_INSTRUCTION_SIZE,
	.ftrace_section = "__patchable_function_entries",
	.syscall_prefix = "__arm64_",
	.compat_syscall_prefix = "__arm64_",
};

static const struct abi *abi_of(enum tc_machine machine)
{
	return machine == TC_MACHINE_ARM64 ? &arm64 :
	       machine == TC_MACHINE_I386  ? &x86_32 :
					     &x86_64;
}

const struct abi *kernel_abi(struct probes *probes)
{
	return abi_of(request_machine(probes->request));
}

const struct abi *binary_abi(const struct binary *binary)
{
	return binary->file ? abi_of(binary->file->machine) : kernel_abi(binary->probes);
}
