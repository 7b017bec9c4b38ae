// SPDX-License-Identifier: GPL-2.0-or-later
#include <asm/fpu/api.h>

#include "kmod/arch/arch.h"
#include "kmod/base/assert.h"
#include "kmod/compat/fpu.h"

#define XMM_COUNT 16

/* clang-format off */
#define STORE(n) case n: asm volatile("movups %%xmm" #n ", %0" : "=m"(*ret)); break
/* clang-format on */

static void read_live(u64 number, struct vector_register *ret)
{
	switch (number) {
		STORE(0);
		STORE(1);
		STORE(2);
		STORE(3);
		STORE(4);
		STORE(5);
		STORE(6);
		STORE(7);
		STORE(8);
		STORE(9);
		STORE(10);
		STORE(11);
		STORE(12);
		STORE(13);
		STORE(14);
		STORE(15);
	}
}

bool read_user_vector_register(u64 number, struct vector_register *ret)
{
	const struct fpu *fpu = current_fpu();
	const union fpregs_state *saved;

	assert_irqs_off();
	if (number >= XMM_COUNT || !fpu)
		return false;
	saved = fpu_saved_registers(fpu);
	if (!test_thread_flag(TIF_NEED_FPU_LOAD))
		read_live(number, ret);
	else if (boot_cpu_has(X86_FEATURE_XSAVE) &&
		 !(saved->xsave.header.xfeatures & XFEATURE_MASK_SSE))
		*ret = (struct vector_register){}; /* XSAVE skips registers that are all zero */
	else
		memcpy(ret, (const u8 *)saved->fxsave.xmm_space + number * sizeof(*ret),
		       sizeof(*ret));
	return true;
}
