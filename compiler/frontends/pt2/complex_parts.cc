// Complex numbers through the lowerings for real ones.
#include <bitset>
#include <iterator>
#include <sstream>

#include "compiler/frontends/pt2/lowering.h"

namespace tallow::compiler {
namespace {

// The result is linear in each factor, plus something that is linear in the summands together.
struct Linearity {
  const char* names;
  const char* summands;
  const char* factors = "";
  const char* magnitudes = "";  // of which the operator needs no more than that
};

constexpr Linearity kLinearities[] = {
    {"neg negative sum mean cumsum nan_to_num", "self"},
    {"ones ones_like new_ones eye", ""},
    {"full full_like new_full fill scalar_tensor", "fill_value value s"},
    {"linspace", "start end"},
    {"where", "self other"},
    {"masked_fill pad constant_pad_nd reflection_pad1d reflection_pad2d reflection_pad3d "
     "replication_pad1d replication_pad2d replication_pad3d",
     "self value"},
    {"cat concat concatenate stack", "tensors"},
    {"copy slice_scatter select_scatter diagonal_scatter", "self src"},
    {"index_put _unsafe_index_put _index_put_impl", "self values"},
    {"put index_copy index_add index_fill scatter scatter_add", "self source src value"},
    {"diff", "self prepend append"},
    {"im2col col2im avg_pool1d avg_pool2d avg_pool3d", "self"},
    {"embedding", "weight"},
    {"matmul linalg_matmul mm bmm mv dot outer ger cross linalg_cross", "",
     "self other mat2 vec tensor vec2"},
    {"addmm addmv addbmm baddbmm addcmul", "self",
     "mat1 mat2 mat vec batch1 batch2 tensor1 tensor2"},
    {"linear convolution _convolution conv1d conv2d conv3d conv_transpose1d conv_transpose2d "
     "conv_transpose3d",
     "bias", "input weight"},
    {"einsum", "", "tensors"},
    {"any all nonzero nonzero_numpy nonzero_static argwhere logical_and logical_or logical_xor "
     "logical_not linalg_vector_norm norm frobenius_norm",
     "", "", "self other"},
};

std::vector<std::string> Words(const char* text) {
  std::istringstream words(text);
  return {std::istream_iterator<std::string>(words), {}};
}

const Linearity* LinearityOf(const std::string& name) {
  for (const Linearity& row : kLinearities) {
    if (Text(" ", row.names, " ").find(" " + name + " ") != std::string::npos) return &row;
  }
  return nullptr;
}

using Parts = std::vector<std::pair<const Argument*, Complex>>;

Parts PartsOf(AtenCall& call, const char* names) {
  Parts parts;
  for (const std::string& name : Words(names)) {
    const Argument* argument = call.find(name);
    if (argument == nullptr) continue;
    if (argument->kind != Argument::kList) parts.emplace_back(argument, call.complex(*argument));
    for (const Argument& item : argument->items) parts.emplace_back(&item, call.complex(item));
  }
  return parts;
}

Expr Zeros(const Complex& like) {
  return Full(like.real.builder(), like.real.shape(), 0, like.real.type());
}

// Each choice of a part from each factor is a term, and the summands join the first two.
Expr SumOfTerms(AtenCall& call, const Lowering& lowering, const Parts& summands,
                const Parts& factors) {
  constexpr size_t kMostFactors = 8;
  std::unordered_map<const Argument*, Expr> given;
  Parts complex;
  for (const auto& [argument, z] : factors) {
    given[argument] = z.real;
    if (call.is_complex(*argument)) complex.emplace_back(argument, z);
  }
  if (complex.size() > kMostFactors) Unsupported("it multiplies too many complex tensors at once");
  Complex total;
  for (unsigned choice = 0; choice < std::max(2U, 1U << complex.size()); ++choice) {
    if (choice == 1 && complex.empty()) {
      if (summands.empty()) return Complex::OfReal(total.real).Packed();
      for (const auto& [argument, z] : factors) given[argument] = Zeros(z);
    }
    const std::bitset<kMostFactors> imaginary = choice;
    for (size_t i = 0; i < complex.size(); ++i)
      given[complex[i].first] = imaginary[i] ? complex[i].second.imaginary : complex[i].second.real;
    for (const auto& [argument, z] : summands)
      given[argument] = choice == 0   ? z.real
                        : choice == 1 ? Expand(z.imaginary, z.real.shape())
                                      : Zeros(z);
    call.Substitute(given);
    const Expr term = Cast(lowering.lower(call)[0], DType::kFloat32);
    Expr& sum = imaginary.count() % 2 == 0 ? total.real : total.imaginary;
    sum = !sum ? term : imaginary.count() % 4 < 2 ? sum + term : sum - term;
  }
  return total.Packed();
}

}  // namespace

bool ServesComplexByParts(const std::string& name) { return LinearityOf(name) != nullptr; }

std::optional<Results> LowerByParts(AtenCall& call, const Lowering& lowering) {
  const Linearity* linearity = LinearityOf(call.name());
  if (linearity == nullptr || call.text("reduce", "add") != "add") return std::nullopt;
  if (const Parts sizes = PartsOf(call, linearity->magnitudes); !sizes.empty()) {
    std::unordered_map<const Argument*, Expr> given;
    for (const auto& [argument, z] : sizes) given[argument] = z.Magnitude();
    call.Substitute(given);
    return lowering.lower(call);
  }
  if (!call.is_complex(*call.results().at(0))) {
    call.Substitute({});  // as for ones_like, which reads none of them
    return lowering.lower(call);
  }
  const Parts summands = PartsOf(call, linearity->summands);
  return SumOfTerms(call, lowering, summands, PartsOf(call, linearity->factors));
}

}  // namespace tallow::compiler
