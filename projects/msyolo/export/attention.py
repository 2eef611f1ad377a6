"""HFDSA's attention in standard ONNX operators, as `nn.decay_attention` computes it.

A trace would freeze one input's ranges, so the graph is written out. It cuts each head's range of Q into as many
pieces as the input needs, and loops over them. Where that would cost more than the softmax, or the decay could
underflow to a wrong result, a second loop takes the softmax itself, one row of queries at a time.
"""

import math

import onnx
import onnx.inliner
import onnx.parser

from msyolo.nn.decay_attention import FLOAT32_REACH, SPAN, nodes_needed

DOMAIN, NAME = "msyolo", "DecayAttention"
OPSET = 18

# Maps are (B, C, H, W). With the M nodes they are (B, C, H, M, W), so that each decay is one product for each head.
_TEXT = """
<domain: "{domain}", opset_import: ["": {opset}]>
{name} (q, k, v, log_decay) => (attended) {{
    zero = Constant <value_float = 0.0> ()
    half = Constant <value_float = 0.5> ()
    one = Constant <value_float = 1.0> ()
    two = Constant <value_float = 2.0> ()
    tiny = Constant <value_float = 1e-20> ()
    piece_area = Constant <value_float = {piece_area}> ()
    piece_cost = Constant <value_float = {piece_cost}> ()
    safe_reach = Constant <value_float = {safe_reach}> ()
    nodes = Constant <value = float[{count}, 1] {{{nodes}}}> ()
    node_weights = Constant <value = float[{count}, 1] {{{node_weights}}}> ()
    yes = Constant <value = bool {{1}}> ()
    none = Constant <value_int = 0> ()
    axis_1 = Constant <value_ints = [1]> ()
    axis_2 = Constant <value_ints = [2]> ()
    axis_3 = Constant <value_ints = [3]> ()
    axes_1_2 = Constant <value_ints = [1, 2]> ()
    axes_2_3 = Constant <value_ints = [2, 3]> ()
    axes_3_4 = Constant <value_ints = [3, 4]> ()
    by_row = Constant <value_ints = [0, 0, 0, -1]> ()
    by_map = Constant <value_ints = [0, 0, -1, 1]> ()
    rest = Constant <value_ints = [0, 0, -1]> ()

    shape = Shape (v)
    index_2 = Constant <value_int = 2> ()
    index_3 = Constant <value_int = 3> ()
    rows = Gather (shape, index_2)
    columns = Gather (shape, index_3)
    height = Cast <to = 1> (rows)
    width = Cast <to = 1> (columns)
    rate = Unsqueeze (log_decay, axes_1_2)
    y = Range (zero, height, one)
    y_down = Unsqueeze (y, axis_1)
    dy = Sub (y_down, y)
    y_distance = Abs (dy)
    row_bias = Mul (y_distance, rate)
    x = Range (zero, width, one)
    x_down = Unsqueeze (x, axis_1)
    dx = Sub (x_down, x)
    x_distance = Abs (dx)
    column_bias = Mul (x_distance, rate)

    q_low = ReduceMin (q, axes_2_3)
    q_high = ReduceMax (q, axes_2_3)
    k_low = ReduceMin (k, axes_2_3)
    k_high = ReduceMax (k, axes_2_3)
    q_range = Sub (q_high, q_low)
    k_range = Sub (k_high, k_low)
    k_radius = Mul (k_range, half)
    k_centre = Add (k_low, k_radius)
    keys = Sub (k, k_centre)
    areas = Mul (q_range, k_range)
    area = ReduceMax <keepdims = 0> (areas)
    share = Div (area, piece_area)
    whole = Floor (share)
    pieces = Add (whole, one)

    # No query's total weight is below exp(-depth): it has its own key, and the best key at the furthest distance.
    q_below = Neg (q_low)
    q_size = Max (q_below, q_high)
    reach = Mul (q_size, k_range)
    furthest = Add (height, width)
    far_bias = Mul (rate, furthest)
    fade = Neg (far_bias)
    depths = Min (reach, fade)
    depth = ReduceMax <keepdims = 0> (depths)
    safe = Less (depth, safe_reach)
    cost = Mul (pieces, piece_cost)
    positions = Mul (height, width)
    cheap = Less (cost, positions)
    interpolate = And (safe, cheap)
    piece_count = Cast <to = 7> (pieces)
    piece_steps = Where (interpolate, piece_count, none)
    row_steps = Where (interpolate, none, rows)

    row_decay = Exp (row_bias)
    column_decay = Exp (column_bias)
    halves = Mul (pieces, two)
    exact_radius = Div (q_range, halves)
    radius = Max (exact_radius, tiny)
    q_above = Sub (q, q_low)
    place = Div (q_above, radius)
    scaled_keys = Mul (keys, radius)
    node_keys = Unsqueeze (scaled_keys, axis_3)
    node_logits = Mul (node_keys, nodes)
    growth = Exp (node_logits)
    node_shape = Shape (growth)
    last = Shape <start = 3> (v)
    by_column = Concat <axis = 0> (rest, last)

    interpolated = Loop (piece_steps, yes, v) <body = piece
        (int64 index, bool go, float[?, ?, ?, ?] before) => (bool again, float[?, ?, ?, ?] after) {{
        again = Identity (go)
        number = Cast <to = 1> (index)
        start = Mul (number, two)
        middle = Add (start, one)
        offset = Mul (radius, middle)
        centre = Add (q_low, offset)
        centre_size = Abs (centre)
        peak = Mul (centre_size, k_radius)
        logits = Mul (keys, centre)
        lowered = Sub (logits, peak)
        base = Exp (lowered)

        # The barycentric formula. Its normaliser is the same in both sums, so it cancels.
        local = Sub (place, middle)
        node_local = Unsqueeze (local, axis_3)
        gap = Sub (node_local, nodes)
        on_node = Equal (gap, zero)
        safe_gap = Where (on_node, tiny, gap)
        blend = Div (node_weights, safe_gap)

        weighted = Mul (base, v)
        {numerator}
        {denominator}
        mean = Div (weighted_sum, base_sum)
        earlier = Less (place, start)
        after = Where (earlier, before, mean)
    }}>

    attended = Loop (row_steps, yes, interpolated) <body = row
        (int64 row_index, bool row_go, float[?, ?, ?, ?] above) => (bool row_again, float[?, ?, ?, ?] below) {{
        row_again = Identity (row_go)
        query_row = Gather <axis = 2> (q, row_index)
        queries = Unsqueeze (query_row, axes_3_4)
        all_keys = Unsqueeze (keys, axis_2)
        products = Mul (queries, all_keys)
        own_bias = Gather <axis = 1> (row_bias, row_index)
        axes_1_3 = Constant <value_ints = [1, 3]> ()
        down_bias = Unsqueeze (own_bias, axes_1_3)
        across_bias = Unsqueeze (column_bias, axis_2)
        partly = Add (products, down_bias)
        biased = Add (partly, across_bias)
        flat = Reshape (biased, by_row)
        chances = Softmax <axis = 3> (flat)
        values = Reshape (v, by_map)
        means = MatMul (chances, values)
        row_means = Transpose <perm = [0, 1, 3, 2]> (means)
        row_number = Cast <to = 1> (row_index)
        here = Equal (y_down, row_number)
        below = Where (here, row_means, above)
    }}>
}}
"""

_DECAYED_SUM = """
        {0}_each = Unsqueeze ({0}, axis_3)
        {0}_terms = Mul ({0}_each, growth)
        {0}_rows = Reshape ({0}_terms, by_row)
        {0}_down = MatMul (row_decay, {0}_rows)
        {0}_columns = Reshape ({0}_down, by_column)
        {0}_across = MatMul ({0}_columns, column_decay)
        {0}_nodes = Reshape ({0}_across, node_shape)
        {0}_blended = Mul ({0}_nodes, blend)
        {0}_sum = ReduceSum <keepdims = 0> ({0}_blended, axis_3)
"""


def write_out(graph: onnx.ModelProto) -> onnx.ModelProto:
    """`graph` with standard operators for each node msyolo.DecayAttention(q, k, v, log_decay)."""
    graph.functions.append(_function())
    graph = onnx.inliner.inline_local_functions(graph)
    graph.ClearField("opset_import")
    graph.opset_import.add(version=OPSET)
    return graph


def attention_graph() -> bytes:
    """The attention alone, with the inputs and the output of `decay_attention`."""
    maps = "float[B, C, H, W]"
    text = f"""
        <ir_version: 8, opset_import: ["": {OPSET}, "{DOMAIN}": 1]>
        attention ({maps} q, {maps} k, {maps} v, float[C] log_decay) => ({maps} attended) {{
            attended = {DOMAIN}.{NAME} (q, k, v, log_decay)
        }}"""
    return write_out(onnx.parser.parse_model(text)).SerializeToString()


def _function() -> onnx.FunctionProto:
    count = nodes_needed(SPAN)
    angles = [(index + 0.5) * math.pi / count for index in range(count)]
    text = _TEXT.format(
        domain=DOMAIN,
        name=NAME,
        opset=OPSET,
        count=count,
        piece_area=4 * SPAN,
        piece_cost=3.0 * count,
        safe_reach=FLOAT32_REACH,
        nodes=", ".join(str(math.cos(angle)) for angle in angles),
        node_weights=", ".join(str((-1) ** index * math.sin(angle)) for index, angle in enumerate(angles)),
        numerator=_DECAYED_SUM.format("weighted"),
        denominator=_DECAYED_SUM.format("base"),
    )
    return onnx.parser.parse_function(text)
