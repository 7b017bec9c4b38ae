// SPDX-License-Identifier: GPL-2.0-or-later
#include <asm/fpsimd.h>

#include "kmod/arch/arch.h"
#include "kmod/base/assert.h"
#include "kmod/compat/fpu.h"
#include "kmod/compat/sve.h"

#define VECTOR_COUNT 32

/* clang-format off */
#define STORE(n) \
	case n: asm volatile(".arch_extension fp\n\tstr q%c1, %0" : "=Q"(*ret) : "i"(n)); break
#define STORE_FOUR(n) STORE(n); STORE((n) + 1); STORE((n) + 2); STORE((n) + 3)
/* clang-format on */

static void read_live(u64 number, struct vector_register *ret)
{
	switch (number) {
		STORE_FOUR(0);
		STORE_FOUR(4);
		STORE_FOUR(8);
		STORE_FOUR(12);
		STORE_FOUR(16);
		STORE_FOUR(20);
		STORE_FOUR(24);
		STORE_FOUR(28);
	}
}

bool read_user_vector_register(u64 number, struct vector_register *ret)
{
	struct thread_struct *thread = &current->thread;

	assert_irqs_off();
	if (number >= VECTOR_COUNT || !system_supports_fpsimd())
		return false;
	if (!test_thread_flag(TIF_FOREIGN_FPSTATE))
		read_live(number, ret);
	else if (current_saved_sve() && thread->sve_state)
		memcpy(ret, (void *)thread->sve_state + number * thread_get_cur_vl(thread),
		       sizeof(*ret));
	else
		memcpy(ret, &thread->uw.fpsimd_state.vregs[number], sizeof(*ret));
	return true;
}
