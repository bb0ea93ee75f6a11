// A k-d tree of points, and a search for the k nearest in which two queries walk the tree together.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <queue>
#include <vector>

namespace nearest {

enum { LEAF_POINTS = 20, MOST_IN_ORDER = 128 };
// Queries share a walk if their leaves are within so many points. Far ones would only hinder each other.
enum { MOST_POINTS_APART = 64 };
// Far more than a distance is rounded by.
static const double ROUNDING = 1e-9;

// A number for each query of a walk. Every processor has instructions for two, and four are hardly faster.
enum { LANES = 2 };
typedef double Lanes __attribute__((vector_size(8 * LANES)));

static inline Lanes both_at(double value) { return Lanes{value, value}; }
static inline Lanes lesser(Lanes a, Lanes b) { return a < b ? a : b; }
static inline Lanes greater(Lanes a, Lanes b) { return a > b ? a : b; }
static inline Lanes root_of(Lanes squares) { return Lanes{std::sqrt(squares[0]), std::sqrt(squares[1])}; }

static inline bool either_within(Lanes squares, Lanes bounds) {
    auto is_within = squares <= bounds;
    return is_within[0] | is_within[1];
}

// The squares of a little more.
static inline Lanes widened(Lanes distances, double slack) {
    distances = distances * (1 + ROUNDING) + slack;
    return distances * distances;
}

struct Point {
    double at[3];
    int32_t row;
    // For a query, where the points of its leaf start.
    int32_t leaf_start;
};

struct Node {
    double low[3], high[3], cut;
    // The first child is the next node. A leaf has 0 for its second.
    int32_t start, stop, second, axis;
};

// Coordinates of shape (dimensions, rows), and each row's layer, unless all are in layer 0.
struct Columns {
    const double *coordinates;
    const int32_t *layers;
    int32_t dimensions, rows;

    uint32_t layer_of(int32_t row) const { return layers ? layers[row] : 0; }
};

// Points, grouped by layer. Those of other layers than the first `layer_count` are left out.
struct Layered {
    std::vector<Point> points;
    std::vector<int32_t> starts;

    Layered(Columns columns, uint32_t layer_count) : starts(layer_count + 1) {
        for (int32_t row = 0; row < columns.rows; row++) {
            if (columns.layer_of(row) < layer_count) starts[columns.layer_of(row) + 1]++;
        }
        for (uint32_t layer = 0; layer < layer_count; layer++) starts[layer + 1] += starts[layer];
        std::vector<int32_t> next_places = starts;
        points.resize(starts.back());
        for (int32_t row = 0; row < columns.rows; row++) {
            if (columns.layer_of(row) >= layer_count) continue;
            Point &point = points[next_places[columns.layer_of(row)]++];
            point.row = row;
            for (int64_t axis = 0; axis < columns.dimensions; axis++) {
                point.at[axis] = columns.coordinates[axis * columns.rows + row];
            }
        }
    }

    // Puts the points below the cut first, with no branch, and gives where the others start.
    int32_t divide(int32_t start, int32_t stop, int axis, double cut) {
        int32_t split = start;
        for (int32_t place = start; place < stop; place++) {
            bool is_below = points[place].at[axis] < cut;
            std::swap(points[split], points[place]);
            split += is_below;
        }
        return split;
    }
};

struct Tree : Layered {
    std::vector<Node> nodes;
    // Each layer's first node, or -1 if it has no point.
    std::vector<int32_t> tops;
    int dimensions;

    Tree(Columns columns, uint32_t layer_count)
        : Layered(columns, layer_count), tops(layer_count, -1), dimensions(columns.dimensions) {
        for (uint32_t layer = 0; layer < layer_count; layer++) {
            if (starts[layer] < starts[layer + 1]) tops[layer] = build(starts[layer], starts[layer + 1]);
        }
    }

    int32_t build(int32_t start, int32_t stop) {
        Node node = {{INFINITY, INFINITY, INFINITY}, {-INFINITY, -INFINITY, -INFINITY}, 0, start, stop, 0, 0};
        for (int32_t place = start; place < stop; place++) {
            for (int axis = 0; axis < 3; axis++) {
                node.low[axis] = std::min(node.low[axis], points[place].at[axis]);
                node.high[axis] = std::max(node.high[axis], points[place].at[axis]);
            }
        }
        auto length = [&](int axis) { return node.high[axis] - node.low[axis]; };
        for (int axis = 1; axis < 3; axis++) {
            if (length(axis) > length(node.axis)) node.axis = axis;
        }
        double low = node.low[node.axis], high = node.high[node.axis], middle = low / 2 + high / 2;
        node.cut = low < middle ? middle : high;
        int32_t number = nodes.size();
        nodes.push_back(node);
        if (stop - start <= LEAF_POINTS) return number;
        int32_t split = divide(start, stop, node.axis, node.cut);
        if (split == start || split == stop) split = (start + stop) / 2;
        build(start, split);
        int32_t second = build(split, stop);
        nodes[number].second = second;
        return number;
    }
};

// The least squares that each lane has met: a few in order, with no branch, or more in heaps.
class Ranking {
  public:
    explicit Ranking(size_t wanted) : wanted(wanted) {}

    void clear() {
        if (wanted <= MOST_IN_ORDER) std::fill(least, least + wanted, both_at(INFINITY));
        else heaps[0] = heaps[1] = {};
    }

    void add(Lanes squares) {
        if (wanted > MOST_IN_ORDER) return add_to_heaps(squares);
        for (Lanes *kept = least, *end = least + wanted; kept < end; kept++) {
            Lanes before = *kept;
            *kept = lesser(before, squares);
            squares = greater(before, squares);
        }
    }

    // Infinite until so many have been met.
    Lanes last_wanted() const {
        if (wanted <= MOST_IN_ORDER) return least[wanted - 1];
        return heaps[0].size() < wanted ? both_at(INFINITY) : Lanes{heaps[0].top(), heaps[1].top()};
    }

  private:
    size_t wanted;
    Lanes least[MOST_IN_ORDER];
    std::priority_queue<double> heaps[LANES];

    void add_to_heaps(Lanes squares) {
        for (int lane = 0; lane < LANES; lane++) {
            if (heaps[lane].size() == wanted && squares[lane] >= heaps[lane].top()) continue;
            heaps[lane].push(squares[lane]);
            if (heaps[lane].size() > wanted) heaps[lane].pop();
        }
    }
};

// One search of a tree by many queries, which are taken in the order of the tree's leaves.
class Search {
  public:
    std::vector<int64_t> query_rows, point_rows;

    Search(const Tree *tree, Columns columns, size_t wanted, double limit, double slack)
        : tree(*tree), queries(columns, tree->tops.size()), ranking(wanted), limit(limit), slack(slack) {
        for (size_t own = 0; own < tree->tops.size(); own++) {
            if (tree->tops[own] >= 0) arrange(tree->tops[own], queries.starts[own], queries.starts[own + 1]);
        }
    }

    // Lowers each query's entry to a little more than the distance to its last wanted point.
    void lower_to_last_distances(double *distances) {
        while (int lanes_used = walk_on()) {
            for (int lane = 0; lane < lanes_used; lane++) {
                double &distance = distances[queries.points[next++].row];
                distance = std::min(distance, std::sqrt(outer[lane]));
            }
        }
    }

    // Lists about so many more pairs. False if none is left.
    bool list_pairs(size_t batch) {
        size_t count = 0;
        query_rows.clear();
        for (int lanes_used; count < batch && (lanes_used = walk_on());) {
            for (int lane = 0; lane < lanes_used; lane++) {
                if (point_rows.size() < count + noted_count) point_rows.resize(2 * (count + noted_count));
                for (const Met *point = noted.data(), *end = point + noted_count; point < end; point++) {
                    point_rows[count] = point->number;
                    count += point->squares[lane] <= outer[lane];
                }
                query_rows.resize(count, queries.points[next++].row);
            }
        }
        point_rows.resize(count);
        return count > 0;
    }

  private:
    // A node's number or a point's row, with the squares of its distances from the queries.
    struct Met {
        Lanes squares;
        int32_t number;
    };

    const Tree &tree;
    Layered queries;
    Ranking ranking;
    double limit, slack;
    int32_t next = 0, layer = 0;
    // Of the last walk. A point whose square is beyond `outer` is not among the nearest.
    Lanes outer;
    std::vector<Met> pending, noted;
    size_t noted_count;

    void arrange(int32_t number, int32_t start, int32_t stop) {
        const Node &node = tree.nodes[number];
        if (node.second && start < stop) {
            int32_t split = queries.divide(start, stop, node.axis, node.cut);
            arrange(number + 1, start, split);
            arrange(node.second, split, stop);
            return;
        }
        for (int32_t place = start; place < stop; place++) queries.points[place].leaf_start = node.start;
    }

    // Walks the tree with the next one or two queries, and gives how many. At the end that is 0.
    int walk_on() {
        int32_t end = queries.points.size();
        while (next < end && (next == queries.starts[layer + 1] || tree.tops[layer] < 0)) {
            next = queries.starts[++layer];
        }
        if (next == end) return 0;
        const Point *first = &queries.points[next];
        bool has_second = next + 1 < queries.starts[layer + 1];
        bool are_two = has_second && first[1].leaf_start - first->leaf_start <= MOST_POINTS_APART;
        Lanes at[3];
        for (int axis = 0; axis < 3; axis++) at[axis] = Lanes{first->at[axis], first[are_two].at[axis]};
        if (tree.dimensions == 2) walk<2>(at);
        else walk<3>(at);
        return 1 + are_two;
    }

    template <int AXES> void walk(const Lanes *at) {
        outer = widened(both_at(limit), slack);
        noted_count = 0;
        ranking.clear();
        for (Met near = {{}, tree.tops[layer]};;) {
            const Node &node = tree.nodes[near.number];
            bool is_in_reach = either_within(near.squares, outer);
            if (is_in_reach && node.second) {
                // The first query leads, unless this node is out of its reach.
                bool first_leads = near.squares[0] <= outer[0];
                Met far = met<AXES>(node.second, at);
                near = met<AXES>(near.number + 1, at);
                auto is_nearer = far.squares < near.squares;
                if (first_leads ? is_nearer[0] : is_nearer[1]) std::swap(near, far);
                pending.push_back(far);
                continue;
            }
            if (is_in_reach) search_leaf<AXES>(node, at);
            if (pending.empty()) return;
            near = pending.back();
            pending.pop_back();
        }
    }

    template <int AXES> Met met(int32_t number, const Lanes *at) const {
        const Node &node = tree.nodes[number];
        Lanes squares = {};
        for (int axis = 0; axis < AXES; axis++) {
            Lanes closest = lesser(greater(at[axis], both_at(node.low[axis])), both_at(node.high[axis]));
            Lanes gap = closest - at[axis];
            squares += gap * gap;
        }
        return {squares, number};
    }

    // Notes the points that may be among the nearest, with no branch that is hard to foresee.
    template <int AXES> void search_leaf(const Node &leaf, const Lanes *at) {
        if (noted.size() < noted_count + LEAF_POINTS) noted.resize(2 * (noted_count + LEAF_POINTS));
        Met *first = noted.data() + noted_count, *last = first;
        const Point *points = tree.points.data();
        Lanes bounds = outer;
        for (const Point *point = points + leaf.start, *end = points + leaf.stop; point < end; point++) {
            Lanes squares = {};
            for (int axis = 0; axis < AXES; axis++) {
                Lanes gap = point->at[axis] - at[axis];
                squares += gap * gap;
            }
            last->squares = squares;
            last->number = point->row;
            last += either_within(squares, bounds);
        }
        noted_count += last - first;
        for (const Met *point = first; point < last; point++) ranking.add(point->squares);
        outer = lesser(bounds, widened(root_of(ranking.last_wanted()), slack));
    }
};

}  // namespace nearest
