// Part of ratings.stan: indices, counts and tables that are derived from the data.

int S = item_start[K + 1] - 1;  // count of thresholds
int E = 1 + has_rater + has_residual;  // count of factors: position, rater, residual
int T = effect_start[target_effect[1] + 1] - effect_start[target_effect[1]];  // count of targets
int factor_column_count = loading_set_count > 1 && K > 1 ? E : 1;  // factors with equal loadings are summed first
int source_item_count = K %/% G;
int free_item_count = has_shared_items ? source_item_count : K;
int free_threshold_count = item_start[free_item_count + 1] - 1;
array[K] int item_source;
for (k in 1 : K) item_source[k] = (k - 1) %/% source_item_count + 1;
array[N] int source;
vector[G] source_size;
for (g in 1 : G) {
  source_size[g] = source_start[g + 1] - source_start[g];
  for (n in source_start[g] : (source_start[g + 1] - 1)) source[n] = g;
}
int group_count = C > 1 ? NR : 1;  // with one class, nothing is summed by rater

// The likelihood flattens the response table by column, and replicates its polynomial coefficients. Adjacent ratings
// read different replicas, so that the updates of their adjoints do not serialise on the same few cells.
int table_row_count = S + K + 1;
int table_degree = is_divide_by_total ? 0 : max(polynomial_degree);
int replica_size = table_row_count * table_degree;
int replica_count = 4;
array[replica_count * replica_size] int replica_index;
for (i in 1 : size(replica_index)) replica_index[i] = table_row_count + (i - 1) % replica_size + 1;
array[K * table_degree, N] int coefficient_index;  // by item, then by power of exp(eta)

array[S] int item;
for (k in 1 : K) item[item_start[k] : (item_start[k + 1] - 1)] = rep_array(k, item_start[k + 1] - item_start[k]);
array[K] vector[N] is_answered;
matrix[N, K] power = rep_matrix(0, N, K);
matrix[has_rater * NR, K] rater_power = rep_matrix(0, has_rater * NR, K);
matrix[group_count, S] category_counts = rep_matrix(0, group_count, S);
array[NR + 1] int rater_start = ones_int_array(NR + 1);
for (n in 1 : N) {
  rater_start[rater[n] + 1] = n + 1;
  for (k in 1 : K) {
    int y = answer[k, n];
    int table_row = y > 0 ? item_start[k] + y - 1 : S + (y == 0 ? k : K + 1);
    for (d in 1 : table_degree) {
      coefficient_index[(k - 1) * table_degree + d, n] = table_row + (d - 1) * table_row_count
                                                         + n % replica_count * replica_size;
    }
    is_answered[k, n] = y >= 0;
    if (y > 0) {
      power[n, k] = category_power[table_row];
      category_counts[min(rater[n], group_count), table_row] += 1;
    }
  }
  if (has_rater) rater_power[rater[n]] += power[n];
}
array[N] int rating_indices = linspaced_int_array(N, 1, N);
vector[N] ones = ones_vector(N);

// A source's items are split into blocks, each of which takes one log of the product of its polynomials.
// An item counts with the power of its top category. A polynomial outgrows that power only for an improbable answer,
// for which max_degree has a reserve.
array[K] int has_missing, is_block_start;
{
  int block_degree = 0;
  for (k in 1 : K) {
    int g = item_source[k];
    int item_degree = category_power[item_start[k + 1] - 1];
    has_missing[k] = min(answer[k, source_start[g] : (source_start[g + 1] - 1)]) < 0;
    if ((k - 1) % source_item_count == 0) block_degree = 0;
    is_block_start[k] = block_degree > 0 && block_degree + item_degree > max_degree;
    block_degree = item_degree + (is_block_start[k] ? 0 : block_degree);
  }
}

// Means over each group of gaps, for the prior of the classes' differences.
int gap_count = S - K;
matrix[gap_group_count, gap_count] gap_group_mean = rep_matrix(0, gap_group_count, gap_count);
for (j in 1 : gap_count) gap_group_mean[gap_group[j], j] = 1;
for (i in 1 : gap_group_count) gap_group_mean[i] /= sum(gap_group_mean[i]);

matrix[F > 0 ? has_rater * NR : 0, F] leniency_shift;
matrix[F > 0 ? TS : 0, F] selection_shift;
for (i in 1 : rows(leniency_shift)) leniency_shift[i] = rater_shift[i];
for (i in 1 : rows(selection_shift)) selection_shift[i] = rater_shift[NR + i];

array[NP] int pupil_indices;
vector[NP] pupil_ones = ones_vector(NP);
vector[T] class_size = zeros_vector(T);
array[T + 1] int pupil_start = ones_int_array(T + 1);
for (i in 1 : NP) {
  pupil_indices[i] = i;
  class_size[pupil_target[i]] += 1;
}
for (t in 1 : T) pupil_start[t + 1] = pupil_start[t] + to_int(class_size[t]);

// Offsets of the coordinates, in the order of raterlens/inference/stan/coordinates.py. Each class first has one
// coordinate per free threshold: the mean of its anchors, their contrasts, and the gaps.
int loading_contrast_count = has_shared_items ? source_item_count - 1 : K - G;
int share_offset = has_fixed_items ? 0 : C * free_threshold_count;
int sd_effect_offset = share_offset + C - 1;
int sd_rater_offset = sd_effect_offset + M;
int sd_residual_offset = sd_rater_offset + has_rater * C;
int loading_offset = sd_residual_offset + has_residual * G;
int source_shift_offset = loading_offset + loading_set_count * loading_contrast_count;
int correlation_offset = source_shift_offset + has_shared_items * (G - 1);
int selection_offset = correlation_offset + has_correlated_sources * choose(G, 2);
int regression_offset = selection_offset + 2 * has_selection;
int level_offset = regression_offset + (NP > 0) * (W + V + 2) + is_calibrated;
