from __future__ import annotations

from ckptscope.analyzers.info.describe import FileInfo, Info
from ckptscope.model.port import SignatureTensor
from ckptscope.model.wording import counted, listed, shape_text, size
from ckptscope.render.page import Page
from ckptscope.storage import paths


def _ports(page: Page, ports: tuple[SignatureTensor, ...]) -> str:
    described = [f"{port.name} {port.dtype}[{shape_text(port.shape)}]" for port in ports]
    return listed(described, len(ports) if page.everything else 3) or "nothing"


def draw(page: Page, result: Info) -> None:
    state = f"{size(result.optimizer_bytes)} of state" if result.optimizer_bytes else "no state saved"
    facts = {
        "writer": not result.producer and "; ".join(result.writer.evidence),
        "tensors": result.tensors and f"{result.tensors:,}",
        "step": result.step is not None and f"{result.step:,}, from {result.step_source}",
        "optimizer": (result.optimizer or result.optimizer_bytes)
        and f"{result.optimizer or 'of an unknown class'}, {state}",
        "graph": result.nodes
        and counted(result.nodes, "node") + (f", {counted(result.functions, 'function')}" if result.functions else ""),
        "tags": "; ".join(", ".join(tags) for tags in result.tags),
    }
    page.table([], [(name, str(fact)) for name, fact in facts.items() if fact], list)
    signatures = page.top(result.signatures, 4)
    for signature in signatures:
        ports = f"{_ports(page, signature.inputs)} → {_ports(page, signature.outputs)}"
        page.text(f"signature {signature.name}: {ports}", indent=2, hanging=2)
    page.others(len(result.signatures) - len(signatures))
    lambdas = page.top(result.lambdas, 4)
    for name, computes in lambdas:
        page.text(f"Lambda {name}: {computes}", indent=2, hanging=2)
    page.others(len(result.lambdas) - len(lambdas))
    page.gap()
    home = result.load_path.rstrip("/") + "/"

    def cells(file: FileInfo) -> list[str]:
        name = file.path.removeprefix(home) if file.path.startswith(home) else paths.basename(file.path)
        return [
            name,
            "missing" if file.state == "absent" else size(file.bytes),
            f"damaged: {file.holds}" if file.state == "damaged" else file.holds,
        ]

    page.table(["file", "size", "holds"], result.files, cells, align="<><", most=8)
    page.gap()
    page.text(result.completeness)
    if result.load_calls:
        page.heading("To load it:")
    for call in result.load_calls:
        page.code(call)
