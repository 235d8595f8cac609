"""What is known of the languages that have no record."""

# Words that announce an answer. They spare a row the multilingual model, and decide nothing.
HARMLESS_ELSEWHERE = (
    "ответ(?:ом)?|окончательный|итоговый|правильный|верный|вариант|таким образом|следовательно|"
    "итак|значит|поэтому|рав(?:ен|н[аоы]|няется)|составляет|является|будет|это|відповідь|"
    "risposta|resposta|antwoord|odpowiedź|odpověď|svar|vastaus|válasz|răspuns|cevap|yanıt|"
    "jawaban(?:nya)?|đáp án|jibu|απάντηση|תשובה|الجواب|الإجابة|उत्तर|উত্তর|คำตอบ|정답|답|答え|答"
)
