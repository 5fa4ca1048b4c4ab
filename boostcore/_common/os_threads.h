/* Threads and OpenMP, which Windows spells differently from other systems. */
#ifndef BOOSTCORE_OS_THREADS_H
#define BOOSTCORE_OS_THREADS_H

#include <stddef.h>

typedef void *(*ThreadBody)(void *argument);

#if defined(_WIN32)
#define WIN32_LEAN_AND_MEAN
#define NOMINMAX
#include <process.h>
#include <windows.h>

typedef HANDLE Thread;

/* Nobody reads the body's result, so it does not matter that Windows expects a narrower one. */
static inline int start_thread(Thread *thread, ThreadBody body, void *argument, size_t stack_size) {
    *thread = (HANDLE)_beginthreadex(
        NULL, (unsigned)stack_size, (_beginthreadex_proc_type)(void *)body, argument,
        STACK_SIZE_PARAM_IS_A_RESERVATION, NULL);
    return *thread != NULL;
}

static inline void join_thread(Thread thread) {
    WaitForSingleObject(thread, INFINITE);
    CloseHandle(thread);
}

#define yield_thread() ((void)SwitchToThread())

/* `Sleep` lasts until the next tick of a 64 Hz clock, so it is only the fallback. */
static inline void sleep_microseconds(int count) {
    LARGE_INTEGER from_now = {.QuadPart = -10LL * count};
    HANDLE timer =
        CreateWaitableTimerExW(NULL, NULL, CREATE_WAITABLE_TIMER_HIGH_RESOLUTION, TIMER_ALL_ACCESS);
    if (timer != NULL && SetWaitableTimer(timer, &from_now, 0, NULL, NULL, FALSE)) {
        WaitForSingleObject(timer, INFINITE);
    } else {
        Sleep(1);
    }
    if (timer != NULL) {
        CloseHandle(timer);
    }
}

/* This is Microsoft's OpenMP runtime, which scikit-learn uses too. LLVM's would end any process
   that also loads Intel's, as PyTorch and MKL do. Clang cannot translate OpenMP's pragmas for
   Microsoft's runtime, so `run_openmp_region` makes the calls that Microsoft's compiler would. */
int omp_get_max_threads(void);
int omp_get_thread_num(void);
int omp_in_parallel(void);
double omp_get_wtime(void);
void _vcomp_set_num_threads(int n_threads);
void _vcomp_fork(int is_parallel, int n_arguments, void *body, ...);

static inline void run_openmp_region(int n_threads, ThreadBody body, void *argument) {
    _vcomp_set_num_threads(n_threads);
    _vcomp_fork(1, 1, (void *)body, argument);
}

#else
#include <omp.h>
#include <pthread.h>
#include <sched.h>
#include <unistd.h>

typedef pthread_t Thread;

static inline int start_thread(Thread *thread, ThreadBody body, void *argument, size_t stack_size) {
    pthread_attr_t options;
    if (pthread_attr_init(&options) != 0) {
        return 0;
    }
    if (stack_size != 0) {
        pthread_attr_setstacksize(&options, stack_size);
    }
    int error = pthread_create(thread, &options, body, argument);
    pthread_attr_destroy(&options);
    return error == 0;
}

#define join_thread(thread) ((void)pthread_join(thread, NULL))
#define yield_thread() ((void)sched_yield())
#define sleep_microseconds(count) ((void)usleep(count))

static inline void run_openmp_region(int n_threads, ThreadBody body, void *argument) {
#pragma omp parallel num_threads(n_threads)
    body(argument);
}
#endif

#endif
