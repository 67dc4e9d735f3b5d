// Part of ratings.stan: the likelihood of the answers, with the leniencies and residuals of each class.
//
// An answer's probability is  constant * exp(eta)^power / polynomial(exp(eta)).  Constants and powers are linear on
// the log scale and reduce to count matrices, and polynomials multiply across items, which leaves one exp per answer.
//
// The cost of a gradient is proportional to the number of long vectors that it allocates. A vector declared without
// a value is allocated twice, whereas one assigned from another vector shares its memory.
real one = 1 + 0 * share[1];  // an autodiff variable, so that its rep_vector is struct-of-arrays
vector[N] zeros = rep_vector(one - 1, N), units = rep_vector(one, N);

// The part of the log numerators that all classes share, and the slopes of the rest.
vector[N] position = centred_effect[level[1]];
for (m in 2 : M) position += centred_effect[level[m]];
if (B > 0) position += covariate * head(centred_effect, B);
vector[K] position_loading = to_soa(loading[1]);
target += dot_product(position, power * position_loading);
vector[has_rater * NR] rater_slope;
if (has_rater) {
  vector[K] rater_loading = to_soa(loading[2]);
  rater_slope = rater_power * rater_loading;
}
vector[N] residual_slope = zeros, residual_prior_precision = zeros, prior_slope = zeros;
if (has_residual) {
  vector[K] residual_loading = to_soa(loading[E]);
  residual_slope = power * residual_loading;
  vector[G] source_precision = inv_square(sd_residual);
  residual_prior_precision = to_soa(source_precision)[source];
  prior_slope = -0.5 * residual_prior_precision;
  target += -dot_product(source_size, log(sd_residual));  // the part of the residuals' prior that all classes share
}

vector[has_rater * NR] rater_noise = head(rater_z, has_rater * NR);
vector[has_residual * N] residual_noise = residual_z;
if (F > 0) {
  vector[F] soa_shift_weight = to_soa(shift_weight);
  if (has_rater) rater_noise += leniency_shift * soa_shift_weight;
  if (has_residual) residual_noise += residual_shift * soa_shift_weight;
}

vector[has_rater * NR] expected_leniency = rep_vector(one - 1, has_rater * NR);
if (has_selection) {
  vector[TS] centred_selection = selection - rep_vector(dot_product(selection_centre, selection), TS);
  expected_leniency = csr_matrix_times_vector(NR, TS, selection_weight, selection_target, selection_start,
                                              centred_selection);
}

vector[group_count] log_mixture;
for (c in 1 : C) {
  vector[3] threshold_change = threshold_change_intercept[c] + threshold_change_slope[c] * threshold[c];
  vector[3] soa_change = to_soa(threshold_change);
  vector[table_row_count + replica_size] flat_table
    = to_vector(build_response_table(family, threshold[c], item_start, 1 + table_degree));
  vector[table_row_count + replica_size] soa_table = to_soa(flat_table);
  vector[group_count] log_joint = category_counts * head(soa_table, S) + log(share[c]);

  // This class's leniencies and residuals, with their priors and Jacobians. Until it is multiplied by
  // conditional_residual_sd, a residual is in units of that standard deviation, and so is leniency_coupling.
  vector[N] rating_leniency = zeros, residual = zeros, leniency_coupling = zeros, by_rating = zeros;
  vector[N] conditional_residual_sd = zeros, root_precision = units;
  if (has_residual) {
    root_precision = sqrt(residual_precision[c] + residual_prior_precision);
    conditional_residual_sd = inv(root_precision);
    residual = fma(-residual_by_position[c], position, residual_precision_times_mean[c] * soa_change)
               .* conditional_residual_sd;
  }
  if (has_rater) {
    vector[NR] precision = rater_precision[c] + rep_vector(inv_square(sd_rater[c]), NR);
    vector[N] correction = -rater_by_position[c] .* position;
    if (has_residual) {
      leniency_coupling = -residual_by_rater[c] .* conditional_residual_sd;
      precision -= csr_matrix_times_vector(NR, N, ones, rating_indices, rater_start, square(leniency_coupling));
      correction = fma(leniency_coupling, residual, correction);
    }
    vector[NR] precision_times_mean = rater_precision_times_mean[c] * soa_change
                                      + csr_matrix_times_vector(NR, N, ones, rating_indices, rater_start, correction);
    precision_times_mean = fma(inv_square(sd_rater[c]), expected_leniency, precision_times_mean);
    vector[NR] conditional_rater_sd = inv(sqrt(precision));
    vector[NR] leniency = fma(precision_times_mean, conditional_rater_sd, rater_noise) .* conditional_rater_sd;
    vector[NR] by_rater = fma(leniency, rater_slope, log(conditional_rater_sd / sd_rater[c]));
    by_rater = fma(-0.5 * inv_square(sd_rater[c]), square(leniency - expected_leniency), by_rater);
    if (C > 1) log_joint += by_rater;
    else target += sum(by_rater);
    rating_leniency = leniency[rater];
    if (has_residual) residual = fma(leniency_coupling, rating_leniency, residual);
  }
  if (has_residual) {
    residual = (residual + residual_noise) .* conditional_residual_sd;
    by_rating = residual .* fma(prior_slope, residual, residual_slope);
  }

  // The denominators of the answers' probabilities.
  vector[size(replica_index)] coefficient = soa_table[replica_index];
  vector[S] constant = exp(head(flat_table, S));
  for (g in 1 : G) {
    int from = source_start[g];
    int to = source_start[g + 1] - 1;
    int rating_count = to - from + 1;
    matrix[rating_count, factor_column_count] factors;
    if (factor_column_count > 1) {
      factors[ : , 1] = position;
      if (has_rater) factors[ : , 2] = rating_leniency;
      factors[ : , E] = residual;
    } else {
      vector[rating_count] theta = position[from : to];
      if (has_rater) theta += rating_leniency;
      if (has_residual) theta += residual[from : to];
      factors[ : , 1] = theta;
    }
    vector[rating_count] denominator = root_precision[from : to];  // the residuals' Jacobian shares the first log
    for (k in ((g - 1) * source_item_count + 1) : (g * source_item_count)) {
      vector[factor_column_count] item_loading;
      for (f in 1 : factor_column_count) item_loading[f] = loading[f, k];
      vector[rating_count] e = exp(factors * item_loading);
      if (is_block_start[k]) denominator = rep_vector(one, rating_count);
      if (is_divide_by_total) {
        if (has_missing[k]) e = e .* is_answered[k, from : to];
        denominator = denominator .* evaluate_polynomial(e, constant, item_start[k], item_start[k + 1] - 1);
      } else {
        // Horner's rule, with the coefficients of each rating's answer.
        int leading = (k - 1) * table_degree + polynomial_degree[k];
        vector[rating_count] polynomial = coefficient[coefficient_index[leading]];
        for (d in 1 : (polynomial_degree[k] - 1)) {
          polynomial = fma(polynomial, e, coefficient[coefficient_index[leading - d]]);
        }
        denominator = denominator .* fma(polynomial, e, 1);
      }
      if (k == g * source_item_count || is_block_start[k + 1]) {
        if (C == 1) target += -sum(log(denominator));
        else by_rating -= log(denominator);
      }
    }
  }

  // Sum by rater, then log-sum-exp over the classes.
  if (C == 1) target += sum(by_rating);
  else if (has_rater) log_joint += csr_matrix_times_vector(NR, N, ones, rating_indices, rater_start, by_rating);
  else log_joint += by_rating;
  if (c == 1) log_mixture = log_joint;
  else log_mixture += log1p_exp(log_joint - log_mixture);
}
target += sum(log_mixture);
