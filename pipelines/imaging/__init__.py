"""Operations on arrays, which know nothing of lesions."""
