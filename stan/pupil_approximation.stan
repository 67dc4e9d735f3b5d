// Part of ratings.stan: the natural parameters that the pupils' outcomes contribute to each target's effect, in units
// of error_sd[m]. Given the regression, that likelihood is exactly Gaussian. Without it, a small variance between
// classes causes a funnel.

vector[W] fixed_weights = to_soa(head(regression, W));
vector[V] score_weights = to_soa(segment(regression, W + 1, V));
real within_sd = regression[W + V + 2];
vector[NP] unexplained = (outcome - predictor * fixed_weights) / within_sd;
vector[NP] gain = (moderator * score_weights) * (error_sd[m] / (sd_effect[m] * within_sd));
vector[T] class_gain = csr_matrix_times_vector(T, NP, pupil_ones, pupil_indices, pupil_start, gain);
vector[T] absorbed = class_gain ./ (class_size + rep_vector(square(within_sd / regression[W + V + 1]), T));
outcome_precision = csr_matrix_times_vector(T, NP, pupil_ones, pupil_indices, pupil_start, square(gain))
                    - absorbed .* class_gain;
outcome_precision_times_mean
  = csr_matrix_times_vector(T, NP, pupil_ones, pupil_indices, pupil_start, gain .* unexplained)
    - absorbed .* csr_matrix_times_vector(T, NP, pupil_ones, pupil_indices, pupil_start, unexplained);
