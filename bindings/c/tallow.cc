#include "tallow/tallow.h"

#include <cstring>
#include <functional>

#include "api/frames.h"
#include "bindings/c/handles.h"

namespace schema = tallow::schema;
using tallow::Diagnostic;
using tallow::Heap;
using tallow::Owned;
using tallow::Session;
using tallow::Status;

struct tallow_error {
  tallow::Error code;
  const char* message;
};

namespace {

tallow_error no_memory_for_message = {
    tallow::Error::kOutOfMemory,
    "out of memory" TALLOW_CAUSE("there was none even for this message")
        TALLOW_FIX("make more memory available")};

tallow_error* NewError(tallow::Error code, const char* message) {
  const size_t bytes = std::strlen(message) + 1;
  auto* error = static_cast<tallow_error*>(Heap().Allocate(sizeof(tallow_error) + bytes));
  if (error == nullptr) return &no_memory_for_message;
  *error = {code, static_cast<char*>(std::memcpy(error + 1, message, bytes))};
  return error;
}

template <typename Function>
tallow_error* Attempt(const Function& function) {
  Diagnostic diagnostic;
  const Status status = function(diagnostic);
  return status.ok() ? nullptr : NewError(status.error(), diagnostic.text());
}

template <typename... Pointers>
Status Require(Diagnostic& diagnostic, Pointers... pointers) {
  if (((pointers != nullptr) && ...)) return {};
  return TALLOW_FAIL(diagnostic, kBadCall, "a pointer that must not be null is null");
}

// A caller may have been built against an older or a newer header, with a shorter or longer struct.
template <typename Options>
Status ReadOptions(const Options* given, Diagnostic& diagnostic, Options* options) {
  *options = {};
  if (given == nullptr) return {};
  if (given->struct_size < sizeof(size_t)) {
    return TALLOW_FAIL(diagnostic, kBadCall, "the options' struct_size is not set");
  }
  std::memcpy(options, given, std::min(given->struct_size, sizeof(Options)));
  return {};
}

// `open` gives the program its bytes. The path may be null.
Status Load(tallow::FunctionRef<Status(tallow_program&)> open, const char* path,
            const tallow_program_options* given, Diagnostic& diagnostic, tallow_program** result) {
  TALLOW_TRY(Require(diagnostic, result));
  *result = nullptr;
  tallow_program_options options;
  TALLOW_TRY(ReadOptions(given, diagnostic, &options));
  if (options.plugin_count > 0) TALLOW_TRY(Require(diagnostic, options.plugins));
  Owned<tallow_program> program;
  TALLOW_TRY(tallow::New<tallow_program>(Heap(), diagnostic, &program));
  TALLOW_TRY(open(*program));
  TALLOW_TRY(program->Load(path, options, diagnostic));
  *result = program.release();
  return {};
}

tallow_error* DescribePort(bool is_input, const tallow_program* program, const char* name,
                           size_t index, tallow_tensor_info* info) {
  return Attempt([&](Diagnostic& diagnostic) {
    TALLOW_TRY(Require(diagnostic, program, info));
    return program->DescribePort(is_input, name, index, diagnostic, info);
  });
}

// For all but a run.
template <typename Function>
tallow_error* WithSession(tallow_executor* executor, const Function& function) {
  return Attempt([&](Diagnostic& diagnostic) {
    TALLOW_TRY(Require(diagnostic, executor));
    TALLOW_TRY(executor->program->CheckUnchanged(diagnostic));
    return function(executor->session, diagnostic);
  });
}

}  // namespace

const char* tallow_version() { return TALLOW_VERSION; }

// For the library of tasks, and in no header.
extern "C" TALLOW_API tallow_error* tallow_private_error(int32_t code, const char* message) {
  return NewError(static_cast<tallow::Error>(code), message);
}

const char* tallow_error_message(const tallow_error* error) {
  return error != nullptr ? error->message : "";
}

int32_t tallow_error_code(const tallow_error* error) {
  return error != nullptr ? static_cast<int32_t>(error->code) : 0;
}

void tallow_error_free(tallow_error* error) {
  if (error != &no_memory_for_message) Heap().Free(error);
}

tallow_error* tallow_tensor_allocate(tallow_tensor* tensor) {
  return Attempt([&](Diagnostic& diagnostic) {
    TALLOW_TRY(Require(diagnostic, tensor));
    tallow::Tensor checked;
    TALLOW_TRY(tallow::ImportTensor(*tensor, diagnostic, &checked));
    const size_t capacity = checked.bytes() + tallow::kTensorPadding;
    TALLOW_TRY(tallow::AllocateElements(Heap(), capacity, 1, diagnostic, &checked.data));
    std::memset(checked.data, 0, capacity);
    *tensor = tallow::ExportTensor(checked);
    return Status();
  });
}

void tallow_tensor_free(void* data) { Heap().Free(data); }

tallow_error* tallow_frame_write(const tallow_frame* frame, const tallow_frame_options* options,
                                 const tallow_tensor* tensor) {
  return Attempt([&](Diagnostic& diagnostic) {
    TALLOW_TRY(Require(diagnostic, frame, tensor));
    tallow_frame_options read;
    TALLOW_TRY(ReadOptions(options, diagnostic, &read));
    return tallow::WriteFrame(*frame, read, *tensor, Heap(), diagnostic);
  });
}

tallow_error* tallow_plugin_load(const char* path, const tallow_plugin** plugin) {
  return Attempt([&](Diagnostic& diagnostic) {
    TALLOW_TRY(Require(diagnostic, path, plugin));
    return tallow::LoadPlugin(path, diagnostic, plugin);
  });
}

tallow_error* tallow_program_load(const char* path, const tallow_program_options* options,
                                  tallow_program** program) {
  return Attempt([&](Diagnostic& diagnostic) {
    TALLOW_TRY(Require(diagnostic, path));
    const auto open = [&](tallow_program& owner) { return owner.file.Open(path, diagnostic); };
    return Load(open, path, options, diagnostic, program);
  });
}

tallow_error* tallow_program_load_descriptor(int descriptor, uint64_t offset, uint64_t length,
                                             const tallow_program_options* options,
                                             tallow_program** program) {
  return Attempt([&](Diagnostic& diagnostic) {
    const auto open = [&](tallow_program& owner) {
      return owner.file.OpenPart(descriptor, offset, length, diagnostic);
    };
    return Load(open, nullptr, options, diagnostic, program);
  });
}

tallow_error* tallow_program_load_buffer(const void* data, size_t size,
                                         const tallow_program_options* options,
                                         tallow_program** program) {
  return Attempt([&](Diagnostic& diagnostic) {
    const auto open = [&](tallow_program& owner) {
      owner.bytes = {static_cast<const uint8_t*>(data), size};
      return Require(diagnostic, size > 0 ? data : "");
    };
    return Load(open, nullptr, options, diagnostic, program);
  });
}

void tallow_program_free(tallow_program* program) {
  if (program != nullptr && program->references.fetch_sub(1, std::memory_order_acq_rel) == 1) {
    tallow::Deleter{&Heap()}(program);
  }
}

const void* tallow_program_bytes(const tallow_program* program, size_t* size) {
  Diagnostic ignored;
  const bool is_readable = program != nullptr && program->CheckUnchanged(ignored).ok();
  const tallow::Bytes bytes = is_readable ? program->bytes : tallow::Bytes();
  if (size != nullptr) *size = bytes.size();
  return bytes.data();
}

tallow_error* tallow_program_describe(const tallow_program* program, tallow_program_info* info) {
  return Attempt([&](Diagnostic& diagnostic) {
    TALLOW_TRY(Require(diagnostic, program, info));
    return program->Count(diagnostic, info);
  });
}

tallow_error* tallow_program_method_name(const tallow_program* program, size_t index,
                                         const char** name) {
  return Attempt([&](Diagnostic& diagnostic) {
    TALLOW_TRY(Require(diagnostic, program, name));
    return program->NameMethod(index, diagnostic, name);
  });
}

tallow_error* tallow_program_metadata(const tallow_program* program, size_t index,
                                      tallow_metadata* entry) {
  return Attempt([&](Diagnostic& diagnostic) {
    TALLOW_TRY(Require(diagnostic, program, entry));
    return program->DescribeMetadata(index, diagnostic, entry);
  });
}

tallow_error* tallow_program_state(const tallow_program* program, size_t index,
                                   tallow_tensor_info* info) {
  return Attempt([&](Diagnostic& diagnostic) {
    TALLOW_TRY(Require(diagnostic, program, info));
    return program->DescribeState(index, diagnostic, info);
  });
}

tallow_error* tallow_program_method(const tallow_program* program, const char* method,
                                    tallow_method_info* info) {
  return Attempt([&](Diagnostic& diagnostic) {
    TALLOW_TRY(Require(diagnostic, program, info));
    const schema::Method* found = nullptr;
    TALLOW_TRY(program->FindMethod(method, diagnostic, &found));
    *info = {found->inputs()->size(), found->outputs()->size(), found->signature()->c_str()};
    return Status();
  });
}

tallow_error* tallow_program_input(const tallow_program* program, const char* method, size_t index,
                                   tallow_tensor_info* info) {
  return DescribePort(true, program, method, index, info);
}

tallow_error* tallow_program_output(const tallow_program* program, const char* method, size_t index,
                                    tallow_tensor_info* info) {
  return DescribePort(false, program, method, index, info);
}

tallow_error* tallow_executor_create(const tallow_program* program,
                                     const tallow_executor_options* options,
                                     tallow_executor** executor) {
  return Attempt([&](Diagnostic& diagnostic) {
    TALLOW_TRY(Require(diagnostic, program, executor));
    *executor = nullptr;
    tallow_executor_options read;
    TALLOW_TRY(ReadOptions(options, diagnostic, &read));

    Owned<tallow_executor> created;
    TALLOW_TRY(tallow::New<tallow_executor>(Heap(), diagnostic, &created, *program));
    const tallow::Session* partner =
        read.threads_of != nullptr ? &read.threads_of->session : nullptr;
    TALLOW_TRY(program->Start(created->session, read, partner, diagnostic));
    *executor = created.release();
    return Status();
  });
}

void tallow_executor_free(tallow_executor* executor) {
  if (executor != nullptr) tallow::Deleter{&Heap()}(executor);
}

tallow_error* tallow_executor_run(tallow_executor* executor, const char* method,
                                  const tallow_tensor* inputs, size_t input_count,
                                  tallow_tensor* outputs, size_t output_count) {
  return Attempt([&](Diagnostic& diagnostic) {
    TALLOW_TRY(Require(diagnostic, executor));
    if (input_count > 0) TALLOW_TRY(Require(diagnostic, inputs));
    if (output_count > 0) TALLOW_TRY(Require(diagnostic, outputs));
    return executor->program->Run(executor->session, method, {inputs, input_count},
                                  {outputs, output_count}, diagnostic);
  });
}

tallow_error* tallow_executor_reset(tallow_executor* executor) {
  return WithSession(executor, std::mem_fn(&Session::Reset));
}

tallow_error* tallow_executor_trim(tallow_executor* executor) {
  return WithSession(executor, std::mem_fn(&Session::Trim));
}

tallow_error* tallow_executor_device(tallow_executor* executor, tallow_device_info* info) {
  return WithSession(executor, [&](Session& session, Diagnostic& diagnostic) {
    TALLOW_TRY(Require(diagnostic, info));
    return session.DescribeDevice(*info, diagnostic);
  });
}

tallow_error* tallow_executor_get_state(tallow_executor* executor, const char* name,
                                        tallow_tensor* tensor) {
  return WithSession(executor, [&](Session& session, Diagnostic& diagnostic) {
    TALLOW_TRY(Require(diagnostic, name, tensor));
    return session.GetState(name, *tensor, diagnostic);
  });
}

tallow_error* tallow_executor_set_state(tallow_executor* executor, const char* name,
                                        const tallow_tensor* tensor) {
  return WithSession(executor, [&](Session& session, Diagnostic& diagnostic) {
    TALLOW_TRY(Require(diagnostic, name, tensor));
    return session.SetState(name, *tensor, diagnostic);
  });
}

tallow_error* tallow_executor_save_state(tallow_executor* executor, const char* path,
                                         const char* const* names, size_t name_count) {
  return WithSession(executor, [&](Session& session, Diagnostic& diagnostic) {
    TALLOW_TRY(Require(diagnostic, path));
    const tallow::Span<const char* const> list = {names, names != nullptr ? name_count : 0};
    for (const char* name : list) TALLOW_TRY(Require(diagnostic, name));
    return session.SaveState(path, names != nullptr ? &list : nullptr, diagnostic);
  });
}

tallow_error* tallow_executor_load_state(tallow_executor* executor, const char* path) {
  return WithSession(executor, [&](Session& session, Diagnostic& diagnostic) {
    TALLOW_TRY(Require(diagnostic, path));
    return session.LoadState(path, diagnostic);
  });
}

void tallow_executor_cancel(tallow_executor* executor) {
  if (executor != nullptr) executor->session.Cancel();
}
