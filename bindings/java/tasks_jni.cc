// The native methods of org.tallow.NativeTasks, over tallow/tasks.h.
#include <cstring>

#include "jni_support.h"
#include "tallow/tasks.h"

#define TALLOW_JNI(Result, name) \
  extern "C" JNIEXPORT Result JNICALL Java_org_tallow_NativeTasks_##name

using namespace tallow::jni;

namespace {

using Result = std::unique_ptr<void, void (*)(void*)>;

// `create` takes where to put the object.
template <typename T, typename Function>
jlong Create(JNIEnv* env, jclass native, const Function& create) {
  T* object = nullptr;
  return HasThrown(env) || Failed(env, native, create(&object)) ? 0 : AddressOf(object);
}

template <typename T>
void CallWithPath(JNIEnv* env, jclass native, tallow_error* (*function)(T*, const char*),
                  jlong object, jbyteArray path) {
  const Text name(env, path);
  if (!HasThrown(env)) Failed(env, native, function(From<T>(object), name.get()));
}

std::unique_ptr<jint[]> CopyOf(JNIEnv* env, jintArray array) {
  auto copy = NewArray<jint>(env, env->GetArrayLength(array));
  if (copy != nullptr) env->GetIntArrayRegion(array, 0, env->GetArrayLength(array), copy.get());
  return copy;
}

// `fill` takes room for the array's floats, and gives an error or null.
template <typename Function>
void Fill(JNIEnv* env, jclass native, jfloatArray array, const Function& fill) {
  jfloat* floats = HasThrown(env) ? nullptr : env->GetFloatArrayElements(array, nullptr);
  if (floats == nullptr) return;
  tallow_error* error = fill(floats);
  env->ReleaseFloatArrayElements(array, floats, 0);
  Failed(env, native, error);
}

}  // namespace

TALLOW_JNI(jlong, createTokenizer)(JNIEnv* env, jclass native, jlong program, jbyteArray path) {
  const Text name(env, path);
  return Create<tallow_tokenizer>(env, native, [&](auto result) {
    return program != 0 ? tallow_tokenizer_create(From<tallow_program>(program), result)
                        : tallow_tokenizer_load(name.get(), result);
  });
}

TALLOW_JNI(void, freeTokenizer)(JNIEnv* /*env*/, jclass /*native*/, jlong tokenizer) {
  tallow_tokenizer_free(From<tallow_tokenizer>(tokenizer));
}

TALLOW_JNI(jintArray, encode)(JNIEnv* env, jclass native, jlong tokenizer, jbyteArray bytes,
                              jint size) {
  const Text text(env, bytes);
  int32_t* ids = nullptr;
  size_t count = 0;
  if (HasThrown(env) || Failed(env, native,
                               tallow_tokenizer_encode(From<tallow_tokenizer>(tokenizer),
                                                       text.get(), size, &ids, &count)))
    return nullptr;
  const Result owner(ids, tallow_tasks_free);
  jintArray array = env->NewIntArray(static_cast<jsize>(count));
  if (array != nullptr) env->SetIntArrayRegion(array, 0, static_cast<jsize>(count), ids);
  return array;
}

TALLOW_JNI(jbyteArray, decode)(JNIEnv* env, jclass native, jlong tokenizer, jintArray array) {
  const auto ids = CopyOf(env, array);
  char* text = nullptr;
  size_t size = 0;
  if (ids == nullptr || Failed(env, native,
                               tallow_tokenizer_decode(From<tallow_tokenizer>(tokenizer), ids.get(),
                                                       env->GetArrayLength(array), &text, &size)))
    return nullptr;
  const Result owner(text, tallow_tasks_free);
  return BytesOf(env, {text, size});
}

TALLOW_JNI(jlong, createChat)(JNIEnv* env, jclass native, jlong program, jbyteArray system,
                              jint threads, jint device) {
  const Text text(env, system);
  const tallow_chat_options options = {sizeof(options), threads, text.get(), device};
  return Create<tallow_chat>(env, native, [&](auto result) {
    return tallow_chat_create(From<tallow_program>(program), &options, result);
  });
}

TALLOW_JNI(jbyteArray, chatDevice)(JNIEnv* env, jclass native, jlong chat) {
  return DescribeDevice(env, native, tallow_chat_device, chat);
}

TALLOW_JNI(void, freeChat)(JNIEnv* /*env*/, jclass /*native*/, jlong chat) {
  tallow_chat_free(From<tallow_chat>(chat));
}

TALLOW_JNI(void, begin)
(JNIEnv* env, jclass native, jlong chat, jbyteArray bytes, jint size, jfloatArray numbers,
 jint top_k, jint max_tokens, jboolean has_seed, jlong seed, jbyteArray stops, jint stop_count,
 jbyteArray json_schema) {
  jfloat own[6];
  env->GetFloatArrayRegion(numbers, 0, 6, own);
  const auto list = NewArray<const char*>(env, stop_count);
  const Text text(env, bytes);
  const Text all_stops(env, stops);
  const Text schema(env, json_schema);
  if (HasThrown(env)) return;
  for (jint i = 0; i < stop_count; ++i)
    list[i] = i == 0 ? all_stops.get() : list[i - 1] + std::strlen(list[i - 1]) + 1;
  const auto bits = static_cast<uint64_t>(seed);
  const tallow_reply_options options = {sizeof(options),
                                        own[0],
                                        top_k,
                                        own[1],
                                        own[2],
                                        own[3],
                                        own[4],
                                        own[5],
                                        static_cast<size_t>(max_tokens),
                                        has_seed != JNI_FALSE ? &bits : nullptr,
                                        list.get(),
                                        static_cast<size_t>(stop_count),
                                        schema.get()};
  Failed(env, native, tallow_chat_begin(From<tallow_chat>(chat), text.get(), size, &options));
}

TALLOW_JNI(jbyteArray, nextPiece)(JNIEnv* env, jclass native, jlong chat) {
  tallow_text piece = {};
  Failed(env, native, tallow_chat_next(From<tallow_chat>(chat), &piece));
  return piece.data != nullptr ? BytesOf(env, {piece.data, piece.size}) : nullptr;
}

TALLOW_JNI(jint, ending)(JNIEnv* env, jclass native, jlong chat) {
  tallow_chat_info info = {};
  Failed(env, native, tallow_chat_describe(From<tallow_chat>(chat), &info));
  return info.ending;
}

TALLOW_JNI(void, cancelChat)(JNIEnv* /*env*/, jclass /*native*/, jlong chat) {
  tallow_chat_cancel(From<tallow_chat>(chat));
}

TALLOW_JNI(void, score)(JNIEnv* env, jclass native, jlong chat, jintArray array,
                        jfloatArray scores) {
  const jsize count = env->GetArrayLength(array);
  const auto tokens = CopyOf(env, array);
  Fill(env, native, scores, [&](float* floats) {
    return tallow_chat_score(From<tallow_chat>(chat), tokens.get(), count, floats);
  });
}

TALLOW_JNI(void, resetChat)(JNIEnv* env, jclass native, jlong chat) {
  Failed(env, native, tallow_chat_reset(From<tallow_chat>(chat)));
}

TALLOW_JNI(void, saveOrRestore)(JNIEnv* env, jclass native, jlong chat, jbyteArray path,
                                jboolean saves) {
  CallWithPath(env, native, saves != JNI_FALSE ? tallow_chat_save : tallow_chat_restore, chat,
               path);
}

TALLOW_JNI(jlong, createTranscriber)
(JNIEnv* env, jclass native, jlong program, jint threads, jbyteArray language, jboolean translates,
 jint device) {
  const Text code(env, language);
  const tallow_transcriber_options options = {sizeof(options), threads, code.get(), translates,
                                              device};
  return Create<tallow_transcriber>(env, native, [&](auto result) {
    return tallow_transcriber_create(From<tallow_program>(program), &options, result);
  });
}

TALLOW_JNI(jbyteArray, transcriberDevice)(JNIEnv* env, jclass native, jlong transcriber) {
  return DescribeDevice(env, native, tallow_transcriber_device, transcriber);
}

TALLOW_JNI(void, freeTranscriber)(JNIEnv* /*env*/, jclass /*native*/, jlong transcriber) {
  tallow_transcriber_free(From<tallow_transcriber>(transcriber));
}

TALLOW_JNI(void, open)(JNIEnv* env, jclass native, jlong transcriber, jbyteArray path) {
  CallWithPath(env, native, tallow_transcriber_open, transcriber, path);
}

TALLOW_JNI(void, feed)
(JNIEnv* env, jclass native, jlong transcriber, jfloatArray samples, jint frames, jint rate,
 jint channels) {
  Fill(env, native, samples, [&](const float* floats) {
    return tallow_transcriber_feed(From<tallow_transcriber>(transcriber), floats, frames, rate,
                                   channels);
  });
}

TALLOW_JNI(void, finish)(JNIEnv* env, jclass native, jlong transcriber) {
  Failed(env, native, tallow_transcriber_finish(From<tallow_transcriber>(transcriber)));
}

TALLOW_JNI(jobject, nextSegment)(JNIEnv* env, jclass native, jlong transcriber) {
  tallow_segment segment = {};
  Failed(env, native, tallow_transcriber_next(From<tallow_transcriber>(transcriber), &segment));
  if (segment.text.data == nullptr) return nullptr;
  jmethodID make = env->GetStaticMethodID(native, "segment", "([BDD[B)Lorg/tallow/Segment;");
  jbyteArray text =
      make != nullptr ? BytesOf(env, {segment.text.data, segment.text.size}) : nullptr;
  jbyteArray language = text != nullptr ? BytesOf(env, segment.language) : nullptr;
  return language != nullptr
             ? env->CallStaticObjectMethod(native, make, text, segment.start, segment.end, language)
             : nullptr;
}

TALLOW_JNI(void, cancelTranscriber)(JNIEnv* /*env*/, jclass /*native*/, jlong transcriber) {
  tallow_transcriber_cancel(From<tallow_transcriber>(transcriber));
}

TALLOW_JNI(jlong, createEmbedder)(JNIEnv* env, jclass native, jlong program, jint threads,
                                  jint device) {
  return Create<tallow_embedder>(env, native, [&](auto result) {
    return tallow_embedder_create_on(From<tallow_program>(program), threads, device, result);
  });
}

TALLOW_JNI(jbyteArray, embedderDevice)(JNIEnv* env, jclass native, jlong embedder) {
  return DescribeDevice(env, native, tallow_embedder_device, embedder);
}

TALLOW_JNI(void, freeEmbedder)(JNIEnv* /*env*/, jclass /*native*/, jlong embedder) {
  tallow_embedder_free(From<tallow_embedder>(embedder));
}

TALLOW_JNI(jint, width)(JNIEnv* /*env*/, jclass /*native*/, jlong embedder) {
  return static_cast<jint>(tallow_embedder_width(From<tallow_embedder>(embedder)));
}

TALLOW_JNI(void, embed)(JNIEnv* env, jclass native, jlong embedder, jbyteArray bytes,
                        jintArray sizes, jfloatArray vectors) {
  const jsize count = env->GetArrayLength(sizes);
  const auto own = CopyOf(env, sizes);
  const auto texts = own != nullptr ? NewArray<tallow_text>(env, count) : nullptr;
  const Text all(env, bytes);
  if (HasThrown(env)) return;
  for (jsize i = 0, first = 0; i < count; first += own[i++])
    texts[i] = {all.get() + first, static_cast<size_t>(own[i])};
  Fill(env, native, vectors, [&](float* floats) {
    return tallow_embedder_embed(From<tallow_embedder>(embedder), texts.get(), count, floats);
  });
}
