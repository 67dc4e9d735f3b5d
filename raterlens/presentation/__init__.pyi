from .archives import (
    render_target_pdfs as render_target_pdfs,
    sanitize_file_name as sanitize_file_name,
    stream_zip as stream_zip,
)
from .console import format_estimate as format_estimate, format_results as format_results
from .descriptions.distributions import (
    build_distribution_blocks as build_distribution_blocks,
    build_question_section as build_question_section,
)
from .descriptions.fits import (
    build_class_share_chart as build_class_share_chart,
    build_class_table as build_class_table,
    build_invariance_table as build_invariance_table,
    build_variance_table as build_variance_table,
    format_p_value as format_p_value,
)
from .descriptions.models import (
    build_convergence_table as build_convergence_table,
    build_elpd_chart as build_elpd_chart,
    build_group_weights as build_group_weights,
    build_loo_comparison as build_loo_comparison,
    build_score_shift_table as build_score_shift_table,
    build_stacking_chart as build_stacking_chart,
    describe_loo_comparison as describe_loo_comparison,
    describe_usable_fits as describe_usable_fits,
)
from .descriptions.questions import (
    QuestionResult as QuestionResult,
    describe_questions as describe_questions,
    group_questions as group_questions,
)
from .descriptions.scores import (
    ScoreRow as ScoreRow,
    ScoreTables as ScoreTables,
    get_standing_badges as get_standing_badges,
)
from .evaluation_console import format_evaluation as format_evaluation
from .evaluation_pages.offering_sections import build_offering_score_section as build_offering_score_section
from .evaluation_pages.prediction_table import build_prediction_table as build_prediction_table
from .evaluation_pages.scale_sections import (
    build_scale_overview as build_scale_overview,
    build_scale_section as build_scale_section,
    describe_evaluation_basis as describe_evaluation_basis,
    describe_scale_direction as describe_scale_direction,
)
from .evaluation_pages.score_cells import (
    build_adjusted_label as build_adjusted_label,
    build_score_cells as build_score_cells,
    build_score_columns as build_score_columns,
    describe_score_legend as describe_score_legend,
)
from .evaluation_pages.teacher_sections import build_teacher_score_section as build_teacher_score_section
from .example_faculty import simulate_example_faculty as simulate_example_faculty
from .figures.check_figures import (
    plot_category_frequencies as plot_category_frequencies,
    plot_invariance as plot_invariance,
    plot_item_levels as plot_item_levels,
    plot_rhat_vs_ess as plot_rhat_vs_ess,
    plot_trace as plot_trace,
)
from .figures.class_figures import (
    count_raters_by_certainty as count_raters_by_certainty,
    list_category_uses as list_category_uses,
    plot_category_use as plot_category_use,
    plot_class_certainty as plot_class_certainty,
)
from .figures.item_figures import (
    plot_category_curves as plot_category_curves,
    plot_information_curves as plot_information_curves,
)
from .figures.power_figures import plot_power_curve as plot_power_curve
from .figures.reliability_figures import (
    plot_dstudy_curves as plot_dstudy_curves,
    plot_local_coefficients as plot_local_coefficients,
)
from .figures.renderer import plot_chart as plot_chart
from .figures.score_figures import (
    plot_adjusted_vs_raw as plot_adjusted_vs_raw,
    plot_raw_means as plot_raw_means,
    plot_severity_histogram as plot_severity_histogram,
    plot_severity_intervals as plot_severity_intervals,
)
from .files import (
    AnalysisFile as AnalysisFile,
    TablesFile as TablesFile,
    read_earlier_release as read_earlier_release,
    render_analysis_file as render_analysis_file,
    render_tables_file as render_tables_file,
    require_empty_directory as require_empty_directory,
    write_documents as write_documents,
)
from .findings.check_findings import (
    build_convergence_finding as build_convergence_finding,
    build_frequency_finding as build_frequency_finding,
    build_invariance_finding as build_invariance_finding,
    build_item_fit_finding as build_item_fit_finding,
    build_loading_finding as build_loading_finding,
)
from .findings.class_findings import (
    ClassProfile as ClassProfile,
    build_class_findings as build_class_findings,
    build_class_profiles as build_class_profiles,
)
from .findings.class_support_findings import list_class_support_findings as list_class_support_findings
from .findings.classical_findings import (
    ClassicalView as ClassicalView,
    describe_classical_analysis as describe_classical_analysis,
    describe_limitation as describe_limitation,
    describe_limitations as describe_limitations,
)
from .findings.model_findings import (
    build_model_findings as build_model_findings,
    build_stacking_finding as build_stacking_finding,
    list_compared_models as list_compared_models,
)
from .findings.priors import describe_priors as describe_priors
from .findings.question_results import (
    QuestionResults as QuestionResults,
    has_research_question as has_research_question,
)
from .findings.score_findings import (
    ERRATIC_FALSE_POSITIVE_RATE as ERRATIC_FALSE_POSITIVE_RATE,
    Finding as Finding,
    build_rater_findings as build_rater_findings,
    build_reliability_findings as build_reliability_findings,
    build_score_findings as build_score_findings,
)
from .findings.source_findings import SourceResults as SourceResults
from .findings.stacking_findings import (
    fit_labelled_stacking as fit_labelled_stacking,
    format_covariate_title as format_covariate_title,
    translate_stacking as translate_stacking,
)
from .messages.questions import describe_question_note as describe_question_note
from .office_report.document_input import AnalysisContext as AnalysisContext
from .office_report.methods import build_record_rows as build_record_rows
from .office_report.research_sections import build_research_sections as build_research_sections
from .prediction_console import format_prediction_check as format_prediction_check
from .preliminary_console import describe_preliminary_model as describe_preliminary_model
from .released_reports.coverage import format_terms as format_terms
from .released_reports.group_report import (
    build_closing_sections as build_closing_sections,
    build_group_document as build_group_document,
    build_opening_sections as build_opening_sections,
    build_targets_section as build_targets_section,
    get_group_title as get_group_title,
)
from .released_reports.released_parts import format_footer as format_footer
from .released_reports.released_tables import build_released_tables as build_released_tables
from .released_reports.sentences import (
    describe_withholding as describe_withholding,
    format_long_date as format_long_date,
    list_caveats as list_caveats,
)
from .released_reports.target_report import build_target_document as build_target_document
from .rendering.blocks import (
    Badge as Badge,
    ColumnSpec as ColumnSpec,
    Document as Document,
    IntervalMark as IntervalMark,
    Label as Label,
    Letterhead as Letterhead,
    Remark as Remark,
    Section as Section,
    TableBlock as TableBlock,
    TableRow as TableRow,
)
from .rendering.html import (
    STYLES as STYLES,
    render_mark as render_mark,
    render_sections as render_sections,
    render_table as render_table,
)
from .rendering.pdf import (
    MAX_LOGO_MEGABYTES as MAX_LOGO_MEGABYTES,
    convert_logo as convert_logo,
    find_unrenderable_words as find_unrenderable_words,
    render_pdf as render_pdf,
)
from .term_reports.attachments import (
    Attachments as Attachments,
    FollowUpStatus as FollowUpStatus,
    Reply as Reply,
    ReportComment as ReportComment,
)
from .term_reports.course_pdfs import render_course_pdfs as render_course_pdfs
from .term_reports.course_report import build_course_document as build_course_document
from .term_reports.department_report import (
    build_department_document as build_department_document,
    build_department_overview as build_department_overview,
    build_follow_up_section as build_follow_up_section,
    build_offerings_section as build_offerings_section,
    build_reading_notes as build_reading_notes,
    describe_follow_up_reasons as describe_follow_up_reasons,
)
from .term_reports.documents_directory import write_term_documents as write_term_documents
from .term_reports.dossier_report import build_dossier_document as build_dossier_document
from .term_reports.phrases import (
    format_offering_title as format_offering_title,
    format_term_footer as format_term_footer,
    format_withholding as format_withholding,
)
from .term_reports.spreadsheets import (
    build_course_tables as build_course_tables,
    build_department_tables as build_department_tables,
    build_dossier_tables as build_dossier_tables,
    build_summary_tables as build_summary_tables,
)
from .term_reports.summaries_report import build_summaries_document as build_summaries_document
from .wording.adjustment_steps import (
    describe_steps as describe_steps,
    format_subject_facets as format_subject_facets,
    round_steps as round_steps,
)
from .wording.circumstances import (
    explain_circumstance as explain_circumstance,
    format_circumstance_title as format_circumstance_title,
)
from .wording.differences import (
    format_difference as format_difference,
    format_difference_interval as format_difference_interval,
)
from .wording.effect_phrases import format_level_comparison as format_level_comparison
from .wording.pareto_k import format_k_threshold as format_k_threshold
from .wording.scope import (
    describe_outdated_results as describe_outdated_results,
    describe_scope as describe_scope,
    format_categories as format_categories,
)
from .wording.topics import describe_topic as describe_topic, describe_unmet_requirement as describe_unmet_requirement
from .wording.words import (
    Words as Words,
    describe_model as describe_model,
    format_span as format_span,
    join_phrases as join_phrases,
)
