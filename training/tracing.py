"""Runs the product's own scalar functions on JAX's arrays, so that their arithmetic is written once."""

import ast
import inspect
from collections.abc import Callable
from functools import cache, reduce

import jax.numpy as jnp

_ELEMENTWISE = {"min": jnp.minimum, "max": jnp.maximum, "sqrt": jnp.sqrt, "copysign": jnp.copysign, "jnp": jnp}


def _call(name: str, *arguments: ast.expr) -> ast.expr:
    return ast.Call(ast.Attribute(ast.Name("jnp", ast.Load()), name, ast.Load()), list(arguments), [])


class _Elementwise(ast.NodeTransformer):
    def visit_IfExp(self, node: ast.IfExp) -> ast.expr:
        self.generic_visit(node)
        return _call("where", node.test, node.body, node.orelse)

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.expr:
        self.generic_visit(node)
        name = "logical_and" if isinstance(node.op, ast.And) else "logical_or"
        return reduce(lambda left, right: _call(name, left, right), node.values)

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.expr:
        self.generic_visit(node)
        return _call("logical_not", node.operand) if isinstance(node.op, ast.Not) else node


@cache
def traced(compiled: Callable) -> Callable:
    """The same function for arrays. Its conditions must be expressions, and not statements."""
    function = compiled.py_func
    tree = _Elementwise().visit(ast.parse(inspect.getsource(function)))
    tree.body[0].decorator_list = []
    names = function.__globals__ | _ELEMENTWISE
    names |= {name: traced(names[name]) for name in function.__code__.co_names if hasattr(names.get(name), "py_func")}
    exec(compile(ast.fix_missing_locations(tree), function.__code__.co_filename, "exec"), names)
    return names[function.__name__]
