// Steps Gymnasium environments one after another. In Python, the accounts of a row cost a quarter
// of a CartPole. vector/bare_rows.py has the same accounts, for every row that is not quiet.

#include <Python.h>
#include <stdbool.h>

// The items of a row's entry in the table, and of what `step` returns.
enum { ENV, TIME_LIMIT, SIMULATOR, BOARD, ENTRY_ITEMS };
enum { OBSERVATION, REWARD, TERMINATED, TRUNCATED, INFO, RESULT_ITEMS };

static struct {
    PyObject *step, *dtype, *latest, *score, *steps, *frames, *elapsed, *most;
} names;
static PyObject *one;

typedef struct {
    Py_buffer cursor, rewards, raw_rewards, observations;
    PyObject *array_type, *dtype, *copy_info, *infos;
} Columns;

// Each of the functions that follow returns -1 with an exception set.

static int add_to(PyObject *owner, PyObject *name, PyObject *amount, PyObject *second_name) {
    PyObject *before = PyObject_GetAttr(owner, name);
    PyObject *after = before ? PyNumber_Add(before, amount) : NULL;
    bool failed = !after || PyObject_SetAttr(owner, name, after) ||
                  (second_name && PyObject_SetAttr(owner, second_name, after));
    Py_XDECREF(before);
    Py_XDECREF(after);
    return failed ? -1 : 0;
}

// Whether Gymnasium's TimeLimit would let this step pass.
static int is_within(PyObject *limit) {
    if (limit == Py_None) return 1;
    PyObject *before = PyObject_GetAttr(limit, names.elapsed);
    PyObject *elapsed = before ? PyNumber_Add(before, one) : NULL;
    PyObject *most = elapsed ? PyObject_GetAttr(limit, names.most) : NULL;
    int is_over = most ? PyObject_RichCompareBool(elapsed, most, Py_GE) : -1;
    Py_XDECREF(before);
    Py_XDECREF(elapsed);
    Py_XDECREF(most);
    return is_over < 0 ? -1 : !is_over;
}

// Whether the observation is an array of just the column's dtype and shape, and has been copied.
static int copy_observation(const Columns *columns, Py_ssize_t row, PyObject *observation) {
    if ((PyObject *)Py_TYPE(observation) != columns->array_type) return 0;
    PyObject *dtype = PyObject_GetAttr(observation, names.dtype);
    if (!dtype) return -1;
    int is_alike = PyObject_RichCompareBool(dtype, columns->dtype, Py_EQ);
    Py_DECREF(dtype);
    if (is_alike <= 0) return is_alike;

    Py_buffer seen;
    if (PyObject_GetBuffer(observation, &seen, PyBUF_STRIDES)) return -1;
    const Py_buffer *column = &columns->observations;
    bool fits = seen.ndim == column->ndim - 1 && PyBuffer_IsContiguous(&seen, 'C');
    for (int axis = 0; fits && axis < seen.ndim; axis++)
        fits = seen.shape[axis] == column->shape[axis + 1];
    if (fits) memmove((char *)column->buf + row * seen.len, seen.buf, seen.len);
    PyBuffer_Release(&seen);
    return fits;
}

static int note_info(const Columns *columns, PyObject *row, PyObject *info) {
    if (!PyDict_GET_SIZE(info)) return 0;
    PyObject *copy = PyObject_CallOneArg(columns->copy_info, info);
    int status = copy ? PyDict_SetItem(columns->infos, row, copy) : -1;
    Py_XDECREF(copy);
    return status;
}

// Whether the step was quiet, and is accounted for. If not, no count has changed.
static int account(const Columns *columns, PyObject *number, PyObject *entry, PyObject *result) {
    if (!PyTuple_CheckExact(result) || PyTuple_GET_SIZE(result) != RESULT_ITEMS) return 0;
    PyObject **items = PySequence_Fast_ITEMS(result), **parts = PySequence_Fast_ITEMS(entry);
    bool is_number = PyFloat_Check(items[REWARD]) || PyLong_CheckExact(items[REWARD]);
    if (!is_number || !PyDict_CheckExact(items[INFO])) return 0;

    Py_ssize_t row = PyLong_AsSsize_t(number);
    int is_quiet = PyObject_Not(items[TERMINATED]);
    if (is_quiet > 0) is_quiet = PyObject_Not(items[TRUNCATED]);
    if (is_quiet > 0) is_quiet = is_within(parts[TIME_LIMIT]);
    if (is_quiet > 0) is_quiet = copy_observation(columns, row, items[OBSERVATION]);
    if (is_quiet <= 0) return is_quiet;

    PyObject *reward = PyNumber_Float(items[REWARD]);
    if (!reward) return -1;
    ((double *)columns->rewards.buf)[row] = PyFloat_AS_DOUBLE(reward);
    ((double *)columns->raw_rewards.buf)[row] = PyFloat_AS_DOUBLE(reward);
    bool failed =
        PyObject_SetAttr(parts[SIMULATOR], names.latest, result) ||
        (parts[TIME_LIMIT] != Py_None && add_to(parts[TIME_LIMIT], names.elapsed, one, NULL)) ||
        add_to(parts[BOARD], names.score, reward, NULL) ||
        add_to(parts[BOARD], names.steps, one, names.frames) ||
        note_info(columns, number, items[INFO]);
    Py_DECREF(reward);
    return failed ? -1 : 1;
}

static int step_row(const Columns *columns, PyObject *table, PyObject *number, PyObject *action,
                    PyObject *account_in_python) {
    Py_ssize_t row = PyLong_AsSsize_t(number);
    PyObject *entry = PyErr_Occurred() ? NULL : PyList_GetItem(table, row);
    if (!entry) return -1;
    if (!PyTuple_CheckExact(entry) || PyTuple_GET_SIZE(entry) != ENTRY_ITEMS) {
        PyErr_SetString(PyExc_TypeError, "a row is its environment, limit, simulator and board");
        return -1;
    }
    Py_INCREF(entry);
    *(int64_t *)columns->cursor.buf = row;
    PyObject *result = PyObject_CallMethodOneArg(PyTuple_GET_ITEM(entry, ENV), names.step, action);
    int status = result ? account(columns, number, entry, result) : -1;
    if (status == 0) {
        PyObject *none =
            PyObject_CallFunctionObjArgs(account_in_python, number, result, columns->infos, NULL);
        status = none ? 0 : -1;
        Py_XDECREF(none);
    }
    Py_XDECREF(result);
    Py_DECREF(entry);
    return status;
}

static bool holds(const Columns *columns, Py_ssize_t rows) {
    Py_ssize_t bytes = rows * (Py_ssize_t)sizeof(double);
    const Py_buffer *observations = &columns->observations;
    bool fits = columns->cursor.len == bytes && columns->rewards.len == bytes &&
                columns->raw_rewards.len == bytes && observations->ndim > 0 &&
                observations->shape[0] == rows;
    if (!fits) PyErr_SetString(PyExc_ValueError, "each column needs a row for each environment");
    return fits;
}

static PyObject *step(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *table, *rows, *actions, *observations, *account_in_python;
    Columns columns = {0};
    if (!PyArg_ParseTuple(arguments, "O!O!O(w*w*w*OOOO)O", &PyList_Type, &table, &PyList_Type,
                          &rows, &actions, &columns.cursor, &columns.rewards, &columns.raw_rewards,
                          &observations, &columns.array_type, &columns.dtype, &columns.copy_info,
                          &account_in_python))
        return NULL;
    if (!PyObject_GetBuffer(observations, &columns.observations, PyBUF_CONTIG) &&
        holds(&columns, PyList_GET_SIZE(table)))
        columns.infos = PyDict_New();
    for (Py_ssize_t at = 0; columns.infos && at < PyList_GET_SIZE(rows); at++) {
        PyObject *action = PySequence_GetItem(actions, at), *row = PyList_GET_ITEM(rows, at);
        if (!action || step_row(&columns, table, row, action, account_in_python) < 0)
            Py_CLEAR(columns.infos);
        Py_XDECREF(action);
    }
    PyBuffer_Release(&columns.cursor);
    PyBuffer_Release(&columns.rewards);
    PyBuffer_Release(&columns.raw_rewards);
    PyBuffer_Release(&columns.observations);
    return columns.infos;
}

static PyMethodDef functions[] = {
    {"step", step, METH_VARARGS, "step(table, rows, actions, columns, account) -> infos by row"},
    {0},
};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, .m_name = "_rows", .m_methods = functions};

PyMODINIT_FUNC PyInit__rows(void) {
    bool is_ready = (names.step = PyUnicode_InternFromString("step")) &&
                    (names.dtype = PyUnicode_InternFromString("dtype")) &&
                    (names.latest = PyUnicode_InternFromString("latest")) &&
                    (names.score = PyUnicode_InternFromString("score")) &&
                    (names.steps = PyUnicode_InternFromString("steps")) &&
                    (names.frames = PyUnicode_InternFromString("frames")) &&
                    (names.elapsed = PyUnicode_InternFromString("_elapsed_steps")) &&
                    (names.most = PyUnicode_InternFromString("_max_episode_steps")) &&
                    (one = PyLong_FromLong(1));
    return is_ready ? PyModule_Create(&module) : NULL;
}
