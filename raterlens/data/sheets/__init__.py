"""Operations on imported sheets: grouping into offerings, counting of answers, and relabelling."""
