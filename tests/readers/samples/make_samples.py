"""Writes the synthetic .xls and .ods samples. Run it in this directory, with xlwt and odfpy."""

import pandas as pd
import xlwt

ROWS = [["age", "died"], [61, 0], [70, 1]]

if __name__ == "__main__":
    workbook = xlwt.Workbook()
    worksheet = workbook.add_sheet("data")
    for row_index, row in enumerate(ROWS):
        for column_index, cell in enumerate(row):
            worksheet.write(row_index, column_index, cell)
    workbook.save("cohort.xls")
    pd.DataFrame(ROWS[1:], columns=ROWS[0]).to_excel("cohort.ods", index=False)
