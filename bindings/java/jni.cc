// The native methods of org.tallow.Native, over the C ABI.
#include <algorithm>
#include <cstring>

#include "jni_support.h"

#define TALLOW_JNI(Result, name) extern "C" JNIEXPORT Result JNICALL Java_org_tallow_Native_##name

using namespace tallow::jni;

namespace {

constexpr jsize kLongsPerTensor = 2 + TALLOW_MAX_RANK;

template <typename Function>
jlong Load(JNIEnv* env, jclass native, jbyteArray cache_dir, const Function& load) {
  const Text folder(env, cache_dir);
  const tallow_program_options options = {sizeof(options), nullptr, 0, folder.get(), 0};
  tallow_program* program = nullptr;
  return HasThrown(env) || Failed(env, native, load(&options, &program)) ? 0 : AddressOf(program);
}

jobject MakeInfo(JNIEnv* env, jclass info_class, const tallow_tensor_info& info) {
  jmethodID constructor = env->GetMethodID(info_class, "<init>", "([BI[JFIZ)V");
  jbyteArray name = constructor != nullptr ? BytesOf(env, info.name) : nullptr;
  jlongArray shape = name != nullptr ? env->NewLongArray(info.rank) : nullptr;
  if (shape == nullptr) return nullptr;
  jlong sizes[TALLOW_MAX_RANK];
  std::copy_n(info.sizes, TALLOW_MAX_RANK, sizes);
  env->SetLongArrayRegion(shape, 0, info.rank, sizes);
  jobject result = env->NewObject(info_class, constructor, name, info.type, shape, info.scale,
                                  info.zero_point, static_cast<jboolean>(info.is_mutated != 0));
  env->DeleteLocalRef(name);
  env->DeleteLocalRef(shape);
  return result;
}

// `make` gives each element, or throws.
template <typename Function>
jobjectArray MakeArray(JNIEnv* env, const char* class_name, size_t count, const Function& make) {
  jclass kind = env->FindClass(class_name);
  const auto length = static_cast<jsize>(count);
  jobjectArray array = kind != nullptr ? env->NewObjectArray(length, kind, nullptr) : nullptr;
  for (jsize i = 0; array != nullptr && i < length; ++i) {
    jobject made = make(kind, i);
    if (HasThrown(env)) return nullptr;
    env->SetObjectArrayElement(array, i, made);
    env->DeleteLocalRef(made);
  }
  return array;
}

template <typename Function>
jobjectArray MakeInfos(JNIEnv* env, jclass native, size_t count, const Function& describe) {
  return MakeArray(env, "org/tallow/TensorInfo", count, [&](jclass kind, jsize i) {
    tallow_tensor_info info = {};
    return Failed(env, native, describe(i, &info)) ? nullptr : MakeInfo(env, kind, info);
  });
}

// The tensors of one run, as Java's two arrays hold them.
struct Tensors {
  // Gives whether the tensor has a buffer.
  bool Read(jsize index, tallow_tensor& tensor) const {
    jlong longs[kLongsPerTensor];
    env->GetLongArrayRegion(descriptions, index * kLongsPerTensor, kLongsPerTensor, longs);
    tensor = {nullptr, 0,      static_cast<int32_t>(longs[0]), static_cast<int32_t>(longs[1]),
              {},      nullptr};
    std::copy_n(longs + 2, TALLOW_MAX_RANK, tensor.sizes);
    jobject buffer = env->GetObjectArrayElement(buffers, index);
    if (buffer == nullptr) return false;
    static char nothing;  // a null would ask Tallow to allocate
    tensor.capacity = static_cast<size_t>(env->GetDirectBufferCapacity(buffer));
    tensor.data = tensor.capacity > 0 ? env->GetDirectBufferAddress(buffer) : &nothing;
    env->DeleteLocalRef(buffer);
    return true;
  }

  void Describe(jsize index, const tallow_tensor& tensor) const {
    jlong longs[kLongsPerTensor] = {tensor.type, tensor.rank};
    std::copy_n(tensor.sizes, TALLOW_MAX_RANK, longs + 2);
    env->SetLongArrayRegion(descriptions, index * kLongsPerTensor, kLongsPerTensor, longs);
  }

  // Into memory of Java's, so that no view of it can dangle.
  void Copy(jsize index, const tallow_tensor& tensor) const {
    jmethodID allocate = env->GetStaticMethodID(native, "allocate", "(J)Ljava/nio/ByteBuffer;");
    if (allocate == nullptr) return;
    const size_t bytes = tensor.capacity - TALLOW_PADDING;
    jobject buffer = env->CallStaticObjectMethod(native, allocate, static_cast<jlong>(bytes));
    if (HasThrown(env)) return;
    std::memcpy(env->GetDirectBufferAddress(buffer), tensor.data, bytes);
    env->SetObjectArrayElement(buffers, index, buffer);
    env->DeleteLocalRef(buffer);
  }

  JNIEnv* env;
  jclass native;
  jobjectArray buffers;
  jlongArray descriptions;
};

}  // namespace

TALLOW_JNI(jlong, loadPath)(JNIEnv* env, jclass native, jbyteArray path, jbyteArray cache_dir) {
  const Text name(env, path);
  return Load(env, native, cache_dir, [&](auto options, auto program) {
    return tallow_program_load(name.get(), options, program);
  });
}

TALLOW_JNI(jlong, loadBuffer)(JNIEnv* env, jclass native, jobject model, jbyteArray cache_dir) {
  const void* data = env->GetDirectBufferAddress(model);
  const auto size = static_cast<size_t>(env->GetDirectBufferCapacity(model));
  return Load(env, native, cache_dir, [&](auto options, auto program) {
    return tallow_program_load_buffer(data, size, options, program);
  });
}

TALLOW_JNI(jlong, loadDescriptor)
(JNIEnv* env, jclass native, jint descriptor, jlong offset, jlong length, jbyteArray cache_dir) {
  return Load(env, native, cache_dir, [&](auto options, auto program) {
    return tallow_program_load_descriptor(descriptor, offset, length, options, program);
  });
}

// Not for Android, which may refuse a private field.
TALLOW_JNI(jint, numberOf)(JNIEnv* env, jclass /*native*/, jobject descriptor) {
  jfieldID field = env->GetFieldID(env->GetObjectClass(descriptor), "fd", "I");
  return field != nullptr ? env->GetIntField(descriptor, field) : -1;
}

TALLOW_JNI(jlong, addressOf)(JNIEnv* env, jclass /*native*/, jobject buffer) {
  return AddressOf(env->GetDirectBufferAddress(buffer));
}

TALLOW_JNI(jobject, allocateBytes)(JNIEnv* env, jclass native, jint bytes) {
  tallow_tensor tensor = {nullptr, 0, TALLOW_UINT8, 1, {bytes}, nullptr};
  if (Failed(env, native, tallow_tensor_allocate(&tensor))) return nullptr;
  jobject buffer = env->NewDirectByteBuffer(tensor.data, static_cast<jlong>(tensor.capacity));
  if (buffer == nullptr) tallow_tensor_free(tensor.data);
  return buffer;
}

TALLOW_JNI(void, freeBytes)(JNIEnv* /*env*/, jclass /*native*/, jlong address) {
  tallow_tensor_free(From<void>(address));
}

TALLOW_JNI(void, writeFrame)
(JNIEnv* env, jclass native, jobjectArray planes, jintArray numbers, jfloatArray mean,
 jfloatArray std, jfloat scale, jint zero_point, jobjectArray buffers, jlongArray description) {
  jint own[10];
  env->GetIntArrayRegion(numbers, 0, 10, own);
  tallow_frame frame = {own[0], own[1], own[2], own[3], {}};
  for (jsize i = 0; i < env->GetArrayLength(planes); ++i) {
    jobject plane = env->GetObjectArrayElement(planes, i);
    frame.planes[i] = {env->GetDirectBufferAddress(plane),
                       static_cast<size_t>(env->GetDirectBufferCapacity(plane)),
                       static_cast<size_t>(own[4 + 2 * i]), static_cast<size_t>(own[5 + 2 * i])};
  }
  tallow_frame_options options = {sizeof(options), {}, {}, scale, zero_point};
  env->GetFloatArrayRegion(mean, 0, 3, options.mean);
  env->GetFloatArrayRegion(std, 0, 3, options.std);
  tallow_tensor tensor;
  Tensors{env, native, buffers, description}.Read(0, tensor);
  Failed(env, native, tallow_frame_write(&frame, &options, &tensor));
}

TALLOW_JNI(void, freeProgram)(JNIEnv* /*env*/, jclass /*native*/, jlong program) {
  tallow_program_free(From<tallow_program>(program));
}

TALLOW_JNI(jobjectArray, describe)
(JNIEnv* env, jclass native, jlong address, jbyteArray method, jboolean inputs) {
  const auto* program = From<tallow_program>(address);
  const Text name(env, method);
  tallow_method_info counts = {};
  if (HasThrown(env) || Failed(env, native, tallow_program_method(program, name.get(), &counts)))
    return nullptr;
  const auto describe = inputs == JNI_TRUE ? tallow_program_input : tallow_program_output;
  return MakeInfos(env, native, inputs == JNI_TRUE ? counts.input_count : counts.output_count,
                   [&](size_t i, auto info) { return describe(program, name.get(), i, info); });
}

TALLOW_JNI(jobjectArray, states)(JNIEnv* env, jclass native, jlong address) {
  const auto* program = From<tallow_program>(address);
  tallow_program_info counts = {};
  if (Failed(env, native, tallow_program_describe(program, &counts))) return nullptr;
  return MakeInfos(env, native, counts.state_count,
                   [&](size_t i, auto info) { return tallow_program_state(program, i, info); });
}

TALLOW_JNI(jobjectArray, methods)(JNIEnv* env, jclass native, jlong address) {
  const auto* program = From<tallow_program>(address);
  tallow_program_info counts = {};
  if (Failed(env, native, tallow_program_describe(program, &counts))) return nullptr;
  return MakeArray(env, "[B", counts.method_count, [&](jclass, jsize i) {
    const char* name = nullptr;
    return Failed(env, native, tallow_program_method_name(program, i, &name)) ? nullptr
                                                                              : BytesOf(env, name);
  });
}

TALLOW_JNI(jobjectArray, metadata)(JNIEnv* env, jclass native, jlong address) {
  const auto* program = From<tallow_program>(address);
  tallow_program_info counts = {};
  if (Failed(env, native, tallow_program_describe(program, &counts))) return nullptr;
  return MakeArray(env, "[B", 2 * counts.metadata_count, [&](jclass, jsize i) -> jobject {
    tallow_metadata entry = {};
    if (Failed(env, native, tallow_program_metadata(program, i / 2, &entry))) return nullptr;
    return i % 2 == 0 ? BytesOf(env, entry.key) : BytesOf(env, {entry.value, entry.value_size});
  });
}

TALLOW_JNI(jlong, createExecutor)(JNIEnv* env, jclass native, jlong program, jint threads,
                                  jlong memory_limit, jboolean has_seed, jlong seed, jint device) {
  const auto bits = static_cast<uint64_t>(seed);
  const tallow_executor_options options = {sizeof(options),
                                           threads,
                                           nullptr,
                                           static_cast<uint64_t>(memory_limit),
                                           has_seed != JNI_FALSE ? &bits : nullptr,
                                           device};
  tallow_executor* executor = nullptr;
  Failed(env, native, tallow_executor_create(From<tallow_program>(program), &options, &executor));
  return AddressOf(executor);
}

TALLOW_JNI(jbyteArray, executorDevice)(JNIEnv* env, jclass native, jlong executor) {
  return DescribeDevice(env, native, tallow_executor_device, executor);
}

TALLOW_JNI(void, freeExecutor)(JNIEnv* /*env*/, jclass /*native*/, jlong executor) {
  tallow_executor_free(From<tallow_executor>(executor));
}

TALLOW_JNI(void, run)
(JNIEnv* env, jclass native, jlong executor, jbyteArray method, jint input_count,
 jobjectArray buffers, jlongArray descriptions) {
  const Tensors java = {env, native, buffers, descriptions};
  const jsize count = env->GetArrayLength(buffers);
  const auto tensors = NewArray<tallow_tensor>(env, count);
  if (tensors == nullptr) return;
  bool allocates = false;  // all outputs are supplied, or none is
  for (jsize i = 0; i < count; ++i) allocates = !java.Read(i, tensors[i]);
  const Text name(env, method);
  if (HasThrown(env) ||
      Failed(env, native,
             tallow_executor_run(From<tallow_executor>(executor), name.get(), tensors.get(),
                                 input_count, tensors.get() + input_count, count - input_count)))
    return;
  for (jsize i = input_count; i < count; ++i) {
    if (!HasThrown(env)) java.Describe(i, tensors[i]);
    if (!allocates) continue;
    if (!HasThrown(env)) java.Copy(i, tensors[i]);
    tallow_tensor_free(tensors[i].data);
  }
}

TALLOW_JNI(void, reset)(JNIEnv* env, jclass native, jlong executor) {
  Failed(env, native, tallow_executor_reset(From<tallow_executor>(executor)));
}

TALLOW_JNI(void, trim)(JNIEnv* env, jclass native, jlong executor) {
  Failed(env, native, tallow_executor_trim(From<tallow_executor>(executor)));
}

TALLOW_JNI(void, copyState)
(JNIEnv* env, jclass native, jlong address, jbyteArray state, jobjectArray buffer,
 jlongArray description) {
  auto* executor = From<tallow_executor>(address);
  const Tensors java = {env, native, buffer, description};
  tallow_tensor tensor;
  const bool is_given = java.Read(0, tensor);
  const Text name(env, state);
  if (HasThrown(env) ||
      Failed(env, native,
             is_given ? tallow_executor_set_state(executor, name.get(), &tensor)
                      : tallow_executor_get_state(executor, name.get(), &tensor)) ||
      is_given)
    return;
  java.Describe(0, tensor);
  java.Copy(0, tensor);
  tallow_tensor_free(tensor.data);
}

TALLOW_JNI(void, saveState)(JNIEnv* env, jclass native, jlong executor, jbyteArray texts,
                            jint count) {
  const Text all(env, texts);
  const auto names = HasThrown(env) ? nullptr : NewArray<const char*>(env, count);
  if (names == nullptr) return;
  const char* next = all.get();
  for (jint i = 0; i < count; ++i) names[i] = next += std::strlen(next) + 1;
  Failed(env, native,
         tallow_executor_save_state(From<tallow_executor>(executor), all.get(),
                                    count > 0 ? names.get() : nullptr, count));
}

TALLOW_JNI(void, loadState)(JNIEnv* env, jclass native, jlong executor, jbyteArray path) {
  const Text name(env, path);
  if (HasThrown(env)) return;
  Failed(env, native, tallow_executor_load_state(From<tallow_executor>(executor), name.get()));
}

TALLOW_JNI(void, cancel)(JNIEnv* /*env*/, jclass /*native*/, jlong executor) {
  tallow_executor_cancel(From<tallow_executor>(executor));
}
