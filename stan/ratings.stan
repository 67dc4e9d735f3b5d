// A mixture over raters of cross-classified item response models. Mix-CC-IRT has a set of loadings for each factor;
// GT-IRT has one class, and one set of loadings for all factors.
// Covariates, several sources and pupils' outcomes are optional parts of the same model.
// docs/methods.md states the models; raterlens/inference/stan/stan_data.py builds the data.
//
// Every random effect is sampled as standard normal z and mapped through a Gaussian approximation of its conditional
// posterior. Prior and Jacobian are exact, so the approximations affect only the mixing.
functions {
  #include families.stanfunctions
  #include items.stanfunctions
  #include effects.stanfunctions
  #include pupils.stanfunctions
}
data {
  int N, K, C;  // counts of ratings, items and classes
  int<lower=0, upper=1> has_rater, has_residual;
  array[K + 1] int item_start;  // index of each item's first threshold
  array[K] int anchor;  // index of each item's best-measured threshold
  array[K, N] int answer;  // from 0; negative if missing
  int NR;  // count of raters
  array[N] int rater;  // sorted; without linked raters, one per rating
  int M, L;  // counts of the random effects that sum to a rating's position (target, course, ...), and of their levels
  array[M + 1] int effect_start;  // index of each effect's first level; the first B levels are coefficients
  array[M, N] int level;  // L + 1 if the effect belongs to another source
  int B;  // count of the covariates' coefficients
  matrix[N, B] covariate;
  // Selection: a rater's expected leniency is a weighted sum over the targets that they rated, by a sparse matrix.
  int<lower=0, upper=1> has_selection;
  int TS;  // count of targets with selection, else 0
  array[NR + 1] int selection_start;
  vector[selection_start[NR + 1] - 1] selection_weight;
  array[selection_start[NR + 1] - 1] int selection_target;
  vector[TS] selection_centre;  // the matrix's column sums, divided by their total
  int loading_set_count;  // estimated sets: one per factor, one for all factors, or none
  // A calibration gives the means of the item parameters' priors, or their fixed values.
  int<lower=0, upper=1> is_calibrated, has_fixed_items;
  vector[K] calibration_loading;  // ones without a calibration; used if no set is estimated
  vector[is_calibrated * (item_start[K + 1] - 1)] calibration_threshold, calibration_threshold_sd;
  vector[is_calibrated * K] calibration_log_loading_sd;

  // The response family; see families.stanfunctions.
  int family;
  int<lower=0, upper=1> has_ordered_thresholds, is_divide_by_total;
  array[item_start[K + 1] - 1] int<lower=0> category_power;  // for the category just above each threshold
  array[K] int<lower=1> polynomial_degree;
  int max_degree;  // of a product of polynomials in exp(eta) that does not overflow

  // The fields of Priors in raterlens/models/priors.py.
  real prior_gap_mean;
  real<lower=0> prior_gap_sd, prior_share_concentration, prior_lkj_shape, prior_component_sd, prior_coefficient_sd,
                prior_class_log_leniency_sd, prior_log_loading_sd, prior_item_location_sd, prior_class_location_sd,
                prior_overall_location_sd, prior_population_mean_sd, prior_source_mean_sd, prior_regression_sd,
                prior_class_item_location_sd, prior_class_stretch_sd, prior_class_width_sd, prior_class_gap_sd,
                prior_selection_slope_sd, prior_selection_sd;
  // Gaps form a group if they are the same category of items with the same number of categories.
  int gap_group_count;
  array[item_start[K + 1] - 1 - K] int gap_group;

  // Each of the G sources has separate ratings, effects and copies of the items, in the same order.
  // Several sources require one class and a divide-by-total family.
  int<upper=(is_divide_by_total && C == 1 ? N : 1)> G;
  array[G + 1] int source_start;
  array[M] int effect_source;
  array[G] int target_effect;  // index among the effects
  int<lower=0, upper=1> has_shared_items, has_correlated_sources, has_common_target_effect;

  // Pupils, sorted by target. The latent score is multiplied by each of the moderators.
  int NP, W, V;  // counts of pupils, predictors and moderators
  vector[NP] outcome;
  matrix[NP, W] predictor;
  matrix[NP, V] moderator;
  array[NP] int pupil_target;

  vector[M + G + has_rater + has_selection + (NP > 0)] log_softplus_scale;  // see constrain_sds_jacobian

  // Gaussian approximation for the coefficients, whose variances grow with those of the random effects.
  matrix[B, B] coefficient_factor;
  matrix[B, M + 1] coefficient_variance;
  // Gaussian approximations for the random effects. Each is conditional on the earlier ones, through a sparse matrix.
  vector[L] level_precision, level_precision_times_mean;  // for a coefficient, the second holds its mode
  // An effect's relative error variance, linear in the variances of later effects and the residual; 1 at the pilot.
  matrix[M, M + has_residual * G + 1] error_variance_slope;
  array[M + 1] int coupling_start;
  vector[coupling_start[M + 1] - 1] coupling;
  array[coupling_start[M + 1] - 1] int coupling_column;
  array[L - B + M] int coupling_row;
  // The same for the part of selection that the target effects do not explain. It precedes all random effects.
  vector[TS] selection_precision, selection_precision_times_mean, target_by_selection;
  // Gaussian approximations for leniency and residual in each class. Precision times mean is linear in the class's
  // threshold change: 1, and the shift and the relative change of scale of its thresholds since the pilot.
  array[C] vector[3] threshold_change_intercept;
  array[C] matrix[3, item_start[K + 1] - 1] threshold_change_slope;
  array[has_rater * C] matrix[NR, 3] rater_precision_times_mean;
  array[has_rater * C] vector[NR] rater_precision;
  array[has_rater * C] vector[N] rater_by_position;  // each x_by_y is minus a mixed second derivative
  array[has_residual * C] matrix[N, 3] residual_precision_times_mean;
  array[has_residual * C] vector[N] residual_precision, residual_by_position;
  array[has_rater * has_residual * C] vector[N] residual_by_rater;

  // The preconditioner: an affine map that gives the D coordinates unit variance, and decorrelates the first H along
  // R directions.
  int D, H, R;
  vector[D] coordinate_centre, coordinate_scale;
  matrix[H, R] direction;
  vector[R] direction_scale_minus_one;
  // Shifts of z for the dependence on the first P coordinates that the approximations miss, along F directions.
  // See raterlens/inference/stan/effect_shifts.py.
  int F, P;
  vector[F] shift_intercept;
  matrix[F, P] shift_slope;
  matrix[F > 0 ? L : 0, F] level_shift;
  matrix[F > 0 ? has_rater * NR + TS : 0, F] rater_shift;
  matrix[F > 0 ? has_residual * N : 0, F] residual_shift;
}
transformed data {
  #include indices.stan
}
parameters {
  vector[D] raw;
  vector[has_rater * NR + TS] rater_z;  // of the leniencies, then of selection
  vector[has_residual * N] residual_z;
}
transformed parameters {
  vector[C] share;
  vector[M] sd_effect;
  vector[has_rater * C] sd_rater;
  vector[has_residual * G] sd_residual;
  array[E] vector[K] loading;
  // The likelihood uses each effect centred at its weighted mean, and thresholds relative to the sum of those
  // means. The uncentred thresholds are  threshold + loading[1] * source_offset.
  vector[L + 1] centred_effect = rep_vector(0 * raw[1], L + 1);  // the last element stays 0
  vector[M] effect_mean;
  vector[G] source_offset = zeros_vector(G);
  array[C] vector[S] threshold;
  vector[G] source_shift = zeros_vector(G);  // of a source's answers to shared items
  matrix[G, G] correlation_cholesky = identity_matrix(G);  // of the sources' target effects
  vector[(NP > 0) * (W + V + 2)] regression;  // coefficients, then the sds between and within targets
  vector[2 * has_selection] selection_coefficient;  // the slope on the target effect, and the sd of the remainder
  vector[TS] selection = rep_vector(0 * raw[1], TS);
  vector[F] shift_weight;
  real population_mean = 0;  // on the calibration's scale
  {
    #include coordinates.stan
  }
}
model {
  #include priors.stan
  #include pupil_likelihood.stan
  #include likelihood.stan
}
