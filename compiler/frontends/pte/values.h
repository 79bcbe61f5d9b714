// What a method's values hold while its instructions are read.
#pragma once

#include "compiler/frontends/pte/operators.h"
#include "compiler/frontends/pte/storage.h"

namespace tallow::compiler::pte {

// A view has no instruction: it lies where its tensor does. So a tensor that has a place in the
// planned memory is known by that place.
class Values {
 public:
  // An arena and an offset, or else -1 and the value's number.
  using Key = std::pair<int64_t, uint64_t>;

  // The builder is null in a branch.
  Values(const file::Method& method, Storage& storage, Region& region, MethodBuilder* builder)
      : method_(method), storage_(storage), region_(region), builder_(builder) {}

  Region& region() const { return region_; }
  // Null if it is something else.
  const file::Tensor* TensorAt(int id) const {
    return At(method_.values(), id).content_as_Tensor();
  }
  // The values that a list names, or else the value itself.
  List<int> Parts(int id) const;
  Key KeyOf(int id) const;

  Operand Read(int id);
  // Of a tensor or a number. It takes on the value's type.
  void Write(int id, Expr x);
  // Makes the contents only if they are read.
  void WriteLater(int id, std::function<Expr()> make);
  // The same for the target of a move, which leaves its own place alone.
  void Assign(int id, Expr x);
  bool IsWritten(int id) const { return contents_.count(KeyOf(id)) != 0; }

  // For a branch: what it may read, and the same values in it.
  List<int> Written(const std::set<int>& ids) const;
  Values InBranch(Region& region, const List<int>& ids, const List<Expr>& inputs) const;
  // As it was written, whatever view of it the value is.
  Expr Whole(int id);
  // Passes the buffers' last contents on to the next run.
  void UpdateState();

 private:
  struct Contents {
    Value* value = nullptr;
    std::function<Expr()> make = {};
    int writer = 0;
  };

  Expr ReadTensor(int id, const file::Tensor& tensor);
  void AddBuffer(int id, const file::Tensor& tensor);

  const file::Method& method_;
  Storage& storage_;
  Region& region_;
  MethodBuilder* builder_;
  std::map<Key, Contents> contents_;
  std::map<int, Dims> shapes_;  // as each value was last written
  std::set<int> moved_;
  std::map<std::string, int> buffers_;
};

}  // namespace tallow::compiler::pte
