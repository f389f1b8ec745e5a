// Asks idle workers for a step, and takes their answers if those are empty and come soon.
//
// No Python signal handler can run in here, so `progress` always says how far each worker has got.

#include <Python.h>
#include <poll.h>
#include <stdbool.h>
#include <sys/ioctl.h>

enum { UNASKED, ASKED, ANSWERED };

typedef struct {
    int incoming, outgoing;
} Pipes;

// An empty message is only its length. See vector/transports/channel.py.
static const char empty[8] = {0};

static int bytes_in(int pipe) {
    int count = 0;
    return ioctl(pipe, FIONREAD, &count) ? 0 : count;
}

// Whoever was last the time before is awaited first, so that one wake-up usually serves for all.
static Py_ssize_t ask_and_await(const Pipes *pipes, char *progress, Py_ssize_t count,
                                Py_ssize_t slowest, int milliseconds) {
    for (Py_ssize_t at = 0; at < count; at++) {
        if (write(pipes[at].outgoing, empty, sizeof empty) != sizeof empty) return slowest;
        progress[at] = ASKED;
    }
    for (Py_ssize_t turn = 0, first = slowest; turn < count; turn++) {
        Py_ssize_t at = (first + turn) % count;
        struct pollfd answer = {.fd = pipes[at].incoming, .events = POLLIN};
        int bytes = turn ? bytes_in(answer.fd) : 0;
        if (!bytes) {
            slowest = at;
            if (poll(&answer, 1, milliseconds) != 1) break;
            bytes = bytes_in(answer.fd);
        }
        // A pipe never splits a write so finely that this could be the start of a longer one.
        char message[sizeof empty];
        if (bytes == sizeof empty && read(answer.fd, message, sizeof message) == sizeof message)
            progress[at] = ANSWERED;
    }
    return slowest;
}

static PyObject *step(PyObject *Py_UNUSED(module), PyObject *arguments) {
    Py_buffer pipes, progress;
    Py_ssize_t slowest;
    int milliseconds;
    if (!PyArg_ParseTuple(arguments, "y*w*ni", &pipes, &progress, &slowest, &milliseconds))
        return NULL;
    bool fits = pipes.len == progress.len * (Py_ssize_t)sizeof(Pipes) && slowest >= 0 &&
                slowest < progress.len;
    if (fits) {
        PyThreadState *thread = PyEval_SaveThread();
        slowest = ask_and_await(pipes.buf, progress.buf, progress.len, slowest, milliseconds);
        PyEval_RestoreThread(thread);
    }
    PyBuffer_Release(&pipes);
    PyBuffer_Release(&progress);
    return fits ? PyLong_FromSsize_t(slowest)
                : PyErr_Format(PyExc_ValueError, "each worker needs two pipes and a progress");
}

static PyMethodDef functions[] = {
    {"step", step, METH_VARARGS, "step(pipes, progress, slowest, milliseconds) -> slowest"},
    {0},
};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, .m_name = "_exchange", .m_methods = functions};

PyMODINIT_FUNC PyInit__exchange(void) { return PyModule_Create(&module); }
