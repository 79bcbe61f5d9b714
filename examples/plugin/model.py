"""A model with the custom operator that plugin.cc implements. Running this file saves model.pt2."""

import torch


def soft_clip(x: torch.Tensor, limit: float) -> torch.Tensor:
    return limit * torch.tanh(x / limit)


operator = torch.library.custom_op("example::soft_clip", soft_clip, mutates_args=())
operator.register_fake(lambda x, limit: torch.empty_like(x))


class Model(torch.nn.Module):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return operator(x.sin().cos() * 3, 1.5) + x.sin()


def export() -> torch.export.ExportedProgram:
    return torch.export.export(
        Model(), (torch.randn(4),), dynamic_shapes=({0: torch.export.Dim("n")},)
    )


if __name__ == "__main__":
    torch.export.save(export(), "model.pt2")
